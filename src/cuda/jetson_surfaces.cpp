#include "cuda/jetson_surfaces.h"

#include <cuda_egl_interop.h>
#include <nvbufsurface.h>

#include <tuple>
#include <utility>

#include "base/late_library.h"
#include "cuda/frame_pool.h"

namespace tercel::cuda {
namespace {

struct SurfaceLibrary : LateLibrary {
  SurfaceLibrary()
      : LateLibrary({"libnvbufsurface.so.1.0.0", "libnvbufsurface.so"},
                    "JetPack's libnvbufsurface is not installed") {}

  TERCEL_LATE(NvBufSurfaceMapEglImage);
  TERCEL_LATE(NvBufSurfaceUnMapEglImage);
};

/// The matrix, and whether the range is full.
std::pair<ColorMatrix, bool> colours_of(NvBufSurfaceColorFormat format) {
  switch (format) {
    case NVBUF_COLOR_FORMAT_NV12: return {ColorMatrix::bt601, false};
    case NVBUF_COLOR_FORMAT_NV12_ER: return {ColorMatrix::bt601, true};
    case NVBUF_COLOR_FORMAT_NV12_709: return {ColorMatrix::bt709, false};
    case NVBUF_COLOR_FORMAT_NV12_709_ER: return {ColorMatrix::bt709, true};
    case NVBUF_COLOR_FORMAT_NV12_2020: return {ColorMatrix::bt2020, false};
    default: fail(ErrorKind::unsupported, "its frames are not 8-bit NV12");
  }
}

/// CUDA sees a surface only as an EGL image: as rows, or as an array if it lies in blocks.
class SurfaceCopier {
 public:
  /// The GPU's context must be selected.
  explicit SurfaceCopier(Gpu gpu) : gpu_(std::move(gpu)) {}

  DecodedFrame copy(NvBufSurface& surface, int width, int height) {
    const Selection selected = gpu_.select();
    const NvBufSurfaceParams& buffer = surface.surfaceList[0];
    if (std::cmp_less(buffer.width, width) || std::cmp_less(buffer.height, height)) {
      fail(ErrorKind::unsupported, "a frame is smaller than its stream says");
    }
    DecodedFrame frame = pool_.take(width, height);
    Chroma& chroma = frame.image.chroma;
    std::tie(chroma.matrix, chroma.full_range) = colours_of(buffer.colorFormat);

    // An image that was there before is somebody else's to destroy.
    const bool is_ours = buffer.mappedAddr.eglImage == nullptr;
    if (is_ours && library_.NvBufSurfaceMapEglImage(&surface, 0) != 0) {
      fail(ErrorKind::device, "EGL does not take its frames");
    }
    const std::shared_ptr<void> unmap(nullptr, [&](void* /*nothing*/) {
      if (is_ours) library_.NvBufSurfaceUnMapEglImage(&surface, 0);
    });
    copy_image(buffer, frame.image);
    return frame;
  }

 private:
  void copy_image(const NvBufSurfaceParams& buffer, const ImageView& frame) const {
    constexpr const char* doing = "fetching a frame from NVMM";
    cudaGraphicsResource* resource = nullptr;
    check(cudaGraphicsEGLRegisterImage(&resource, buffer.mappedAddr.eglImage,
                                       cudaGraphicsRegisterFlagsReadOnly),
          doing);
    const std::unique_ptr<cudaGraphicsResource, DestroyWith<cudaGraphicsUnregisterResource>> owner(
        resource);
    cudaEglFrame image{};
    check(cudaGraphicsResourceGetMappedEglFrame(&image, resource, 0, 0), doing);
    const std::array planes = planes_of(frame);
    if (image.planeCount != planes.size()) fail(ErrorKind::unsupported, "EGL sees no NV12 in it");

    const auto copy_plane = [&](int i) {
      const FramePlane& to = planes[i];
      if (image.frameType == cudaEglFrameTypePitch) {
        return to.copy_from(image.frame.pPitch[i].ptr, buffer.planeParams.pitch[i], stream_.get());
      }
      return cudaMemcpy2DFromArrayAsync(to.first, to.pitch, image.frame.pArray[i], 0, 0, to.bytes,
                                        to.rows, cudaMemcpyDeviceToDevice, stream_.get());
    };
    const std::array steps{copy_plane(0), copy_plane(1), cudaStreamSynchronize(stream_.get())};
    for (const cudaError_t status : steps) check(status, doing);
  }

  SurfaceLibrary library_;
  Gpu gpu_;
  Stream stream_ = create_stream();
  FramePool pool_{gpu_.ordinal};
};

}  // namespace

CopySurface create_surface_copier(int gpu) {
  const Gpu device = Gpu::open(gpu);
  const Selection selected = device.select();
  return [copier = std::make_shared<SurfaceCopier>(device)](void* surface, int width, int height) {
    return copier->copy(*static_cast<NvBufSurface*>(surface), width, height);
  };
}

}  // namespace tercel::cuda
