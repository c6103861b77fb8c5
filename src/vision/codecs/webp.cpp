#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>
#include <string_view>

#include "base/error.h"
#include "vision/codecs/codecs.h"

namespace tercel::codecs {
namespace {

/// Starts at its TIFF header. Empty if there is none.
Bytes exif_chunk(const WebPDemuxer& chunks) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(&chunks, "EXIF", 1, &found) == 0) return {};
  const Bytes exif(found.chunk.bytes, found.chunk.size);
  // Some writers keep the prefix that the block has in a JPEG file.
  constexpr std::string_view prefix("Exif\0\0", 6);
  const std::string_view letters(reinterpret_cast<const char*>(exif.data()), exif.size());
  return exif.subspan(letters.starts_with(prefix) ? prefix.size() : 0);
}

}  // namespace

Image decode_webp(Bytes file) {
  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPIterator frame;
  if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0) {
    fail("the picture is damaged or cut short");
  }
  Image image(static_cast<int>(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH)),
              static_cast<int>(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT)));

  // The first frame of an animation may be smaller than its canvas.
  const int row_bytes = 3 * image.width();
  std::uint8_t* corner = image.row(frame.y_offset) + 3 * frame.x_offset;
  const auto room = static_cast<std::size_t>(image.row(image.height()) - corner);
  WebPDecoderConfig config;
  WebPInitDecoderConfig(&config);
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {corner, row_bytes, room};
  VP8StatusCode status = VP8_STATUS_OK;
  with_memory_for(image, 4, [&] {
    status = WebPDecode(frame.fragment.bytes, frame.fragment.size, &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  });
  if (status != VP8_STATUS_OK) fail("the picture is damaged or cut short");
  return upright(std::move(image), exif_chunk(*chunks));
}

}  // namespace tercel::codecs
