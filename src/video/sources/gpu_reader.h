#pragma once

#include "cuda/jetson_surfaces.h"
#include "video/media.h"
#include "video/sources/reader.h"

namespace tercel::video {

using CreateDecoder = std::function<std::unique_ptr<cuda::VideoDecoder>(cuda::VideoCodec)>;

/// Gives frames that a GPU has decoded, in its memory. GStreamer takes a file or RTSP apart, unless
/// it is a bare file. From the moment that the GPU cannot do it, `in_software` takes over where it
/// stopped, with one note.
OpenReader gpu_reader(const Address& address, const SourceSettings& settings,
                      CreateDecoder create_decoder, OpenReader in_software);

/// The same for a Jetson, from a pipeline that ends in frames in NVMM.
OpenReader surface_reader(const Address& address, const SourceSettings& settings, Launch surfaces,
                          std::function<cuda::CopySurface()> create_copier, OpenReader in_software);

}  // namespace tercel::video
