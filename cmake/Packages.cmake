# Looks for all that the build needs before anything else does, so that one message can name the
# line that installs whatever is missing.

# need(PACKAGE FILE): notes Debian's PACKAGE as missing unless its FILE is found.
function(need package name)
  if(name MATCHES "\\.a$")
    find_library(found ${name} NO_CACHE)
  else()
    find_file(found ${name} NO_CACHE ${ARGN})
  endif()
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
endfunction()

set(missing)
need(libfmt-dev fmt/format.h)
need(libprotozero-dev protozero/pbf_reader.hpp)
need(libxxhash-dev xxhash.h)
need(nlohmann-json3-dev nlohmann/json.hpp)
if(NOT TERCEL_CORE_ONLY)
  need(libcli11-dev CLI/CLI.hpp)
  need(libexif-dev libexif.a)
  need(libjpeg-dev libjpeg.a)
  need(libpng-dev libpng.a)
  need(libstb-dev libstb.a)
  need(libyaml-dev libyaml.a)
  need(nettle-dev libnettle.a)
  need(zlib1g-dev libz.a)
  if(TERCEL_CURL AND SKBUILD)  # Whoever runs pip would not see that downloads were left out.
    need(libcurl4-openssl-dev curl/curl.h)
  endif()
  if(NOT TERCEL_FONT)
    need(fonts-dejavu-core DejaVuSans.ttf
      PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)
  endif()
endif()
if(TERCEL_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    list(APPEND missing python3-dev)
  endif()
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Building tercel needs packages that are missing. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${missing}\n")
endif()
