file(GLOB sources CONFIGURE_DEPENDS *.cpp layers/*.cpp quantized/*.cpp)
tercel_layer(cpu USES runtime SOURCES ${sources})
set_source_files_properties(blocks.cpp exact.cpp pictures.cpp walk.cpp quantized/word_weights.cpp
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# micro/ is compiled once for each instruction set, into a namespace of that name. What only one
# of them has is in a subfolder of its name.
file(GLOB micro_sources CONFIGURE_DEPENDS micro/*.cpp)
function(add_instruction_set isa)
  file(GLOB own_sources CONFIGURE_DEPENDS micro/${isa}/*.cpp)
  add_library(tercel_cpu_${isa} OBJECT ${micro_sources} ${own_sources})
  target_include_directories(tercel_cpu_${isa} PRIVATE
    $<TARGET_PROPERTY:tercel_cpu,INCLUDE_DIRECTORIES>)
  target_compile_definitions(tercel_cpu_${isa} PRIVATE
    TERCEL_ISA=${isa} TERCEL_ISA_HEADER="cpu/micro/isa_${isa}.h")
  # Without contraction an element's value does not depend on which loop happened to compute it.
  target_compile_options(tercel_cpu_${isa} PRIVATE
    ${TERCEL_FULLY_OPTIMISED} -ffp-contract=off -fno-math-errno ${ARGN})
  set_target_properties(tercel_cpu_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_sources(tercel_cpu PRIVATE $<TARGET_OBJECTS:tercel_cpu_${isa}>)
endfunction()

set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
# g++'s first scheduling pass hoists so many loads that a tile's sums spill.
set(flags_neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
foreach(isa ${TERCEL_INSTRUCTION_SETS})
  add_instruction_set(${isa} ${flags_${isa}})
  string(TOUPPER ${isa} name)
  set_property(SOURCE isa.cpp APPEND PROPERTY COMPILE_DEFINITIONS TERCEL_WITH_${name})
endforeach()

# Editors and linters need see each file only once.
list(GET TERCEL_INSTRUCTION_SETS -1 widest)
set_target_properties(tercel_cpu_${widest} PROPERTIES EXPORT_COMPILE_COMMANDS ON)
