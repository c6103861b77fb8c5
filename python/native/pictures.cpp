#include "arrays.h"
#include "base/strings.h"
#include "detections.h"
#include "vision/canvas.h"
#include "vision/codecs/codecs.h"
#include "vision/picture_files.h"

namespace tercel::python {
namespace {

/// A copy of `pixels`, as `paint` leaves it.
nb::object painted(const Pixels& pixels, const std::function<void(Image&)>& paint) {
  return image_to_array(without_gil([&] {
    Image image(view_of(pixels));
    paint(image);
    return image;
  }));
}

nb::object draw_boxes(const Pixels& pixels, const DetectionTuples& boxes, bool outlines,
                      bool labels, bool scores, float fill, const std::vector<Color>& colors) {
  const std::vector<Detection> detections = detections_of(boxes);
  return painted(pixels, [&](Image& image) {
    draw(image, detections, {outlines, labels, scores, fill, colors});
  });
}

nb::object draw_lines(const Pixels& pixels, const std::vector<std::string>& lines) {
  return painted(pixels, [&](Image& image) {
    Canvas canvas(image);
    int row = 0;
    for (const std::string& line : lines) canvas.tag(0, row++ * canvas.tag_height(), line, {});
  });
}

/// White on black, in a picture of its own.
nb::object render_text(const std::string& line, int letter_height) {
  Image dot(1, 1);
  const Canvas ruler(dot, letter_height);
  Image image(ruler.tag_width(line), ruler.tag_height());
  Canvas(image, letter_height).tag(0, 0, line, {});
  return image_to_array(std::move(image));
}

}  // namespace

void bind_pictures(nb::module_& module) {
  module.def("picture_extensions", [] { return split(picture_extensions, ". "); });
  module.def("load_image", [](const std::filesystem::path& path) {
    return image_to_array(without_gil([&] { return Image::load(path); }));
  });
  module.def("decode_image", [](const nb::bytes& file) {
    const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
    return image_to_array(without_gil([&] { return Image::decode(bytes); }));
  });
  module.def("save_image",
             [](const std::filesystem::path& path, const Pixels& pixels, bool overwrite) {
               without_gil([&] { Image(view_of(pixels)).save(path, overwrite); });
             });
  module.def("encode_jpeg", [](const Pixels& pixels) {
    const auto file = without_gil([&] { return codecs::encode_jpeg(Image(view_of(pixels))); });
    return nb::bytes(file.data(), file.size());
  });
  module.def("draw_boxes", draw_boxes);
  module.def("draw_lines", draw_lines);
  module.def("render_text", render_text);
}

}  // namespace tercel::python
