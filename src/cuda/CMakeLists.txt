if(NOT TERCEL_CUDA)
  tercel_layer(cuda USES runtime SOURCES without_cuda.cpp without_video_decoder.cpp
                                         without_jetson_surfaces.cpp)
  return()
endif()

find_package(CUDAToolkit 12 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp steps/*.cpp kernels/*.cu)
list(FILTER sources EXCLUDE REGEX "/without_[a-z_]+\\.cpp$")

# Only the header is needed here: the decoders' library comes with the driver.
find_path(FFNVCODEC_INCLUDE_DIR ffnvcodec/dynlink_nvcuvid.h)
if(NOT FFNVCODEC_INCLUDE_DIR)
  list(TRANSFORM sources REPLACE "/video_decoder.cpp$" "/without_video_decoder.cpp")
endif()

# Likewise for the library of a Jetson's video buffers.
find_path(JETSON_INCLUDE_DIR nvbufsurface.h PATHS /usr/src/jetson_multimedia_api/include)
find_path(EGL_INCLUDE_DIR EGL/egl.h PATHS /usr/src/jetson_multimedia_api/include)
if(JETSON_INCLUDE_DIR AND EGL_INCLUDE_DIR)
  include_directories(SYSTEM ${JETSON_INCLUDE_DIR} ${EGL_INCLUDE_DIR})
else()
  list(TRANSFORM sources REPLACE "/jetson_surfaces.cpp$" "/without_jetson_surfaces.cpp")
endif()

tercel_layer(cuda USES gpu SOURCES ${sources})
target_link_libraries(tercel_cuda PUBLIC CUDA::cudart_static PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(tercel_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

# Hopper's kernels are half of the time that nvcc takes.
if(NOT TERCEL_GPUS MATCHES "(^|;)(90a?(-real)?|all.*|native)(;|$)")
  target_sources(tercel_cuda PRIVATE without_hopper.cpp)
  return()
endif()

# These use instructions that Hopper alone has, so they are compiled for it alone.
file(GLOB hopper_sources CONFIGURE_DEPENDS kernels/hopper/*.cu)
add_library(tercel_cuda_hopper OBJECT ${hopper_sources})
target_include_directories(tercel_cuda_hopper PRIVATE
  $<TARGET_PROPERTY:tercel_cuda,INCLUDE_DIRECTORIES>)
set_target_properties(tercel_cuda_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(tercel_cuda_hopper PRIVATE
  --expt-relaxed-constexpr -gencode=arch=compute_90a,code=sm_90a)
target_sources(tercel_cuda PRIVATE $<TARGET_OBJECTS:tercel_cuda_hopper>)
