#include "base/error.h"
#include "cuda/jetson_surfaces.h"

namespace tercel::cuda {

CopySurface create_surface_copier(int /*gpu*/) {
  fail(ErrorKind::unsupported, "this build was made without nvidia-l4t-jetson-multimedia-api");
}

}  // namespace tercel::cuda
