#pragma once

// A Jetson's decoders and cameras leave frames in NVMM: DMA buffers, each with an NvBufSurface.

#include <functional>

#include "cuda/video_decoder.h"

namespace tercel::cuda {

/// Copies the top left of an NvBufSurface within the GPU, after which that may be used again. It
/// fails for all but NV12, and belongs to one thread.
using CopySurface = std::function<DecodedFrame(void* surface, int width, int height)>;

/// Fails in a build without JetPack's headers.
CopySurface create_surface_copier(int gpu);

}  // namespace tercel::cuda
