// jetson-inference's `backgroundnet`, with its flags.

#include <algorithm>
#include <cmath>

#include "commands.h"
#include "jetson_flags.h"
#include "vision/scaler.h"

namespace tercel::cli {
namespace {

/// `background` has the picture's size, or is empty for black.
void lay_over(const Image& background, Image& picture, const Patch<float>& alpha) {
  for (int y = 0; y < picture.height(); ++y) {
    for (int i = 0; i < 3 * picture.width(); ++i) {
      const float beneath = background.width() > 0 ? background.row(y)[i] : 0;
      const float share = std::clamp(alpha.at(i / 3, y), 0.0F, 1.0F);
      picture.row(y)[i] =
          std::lround(beneath + share * (static_cast<float>(picture.row(y)[i]) - beneath));
    }
  }
}

}  // namespace

int backgroundnet_command(CommandLine& line) {
  JetsonFlags flags;
  std::optional<Image> replacement;
  flags.options.metadata["tercel.task"] = "matte";
  flags.declare_common(line, "");
  flags.declare_output_blob(line, "--output-blob");
  JetsonFlags::declare_filter(line);
  line.add({"--replace", "FILE", "A picture for the background, which is else clear or black"},
           [&](const std::string& file) { replacement = Image::load(file); });
  line.parse();

  Predictor predictor = flags.create_predictor();
  std::vector<Result> mattes;
  if (!replacement && flags.writes_png()) {
    return flags.run([&](auto views, auto /*copies*/) { mattes = predictor.predict(views); },
                     &mattes);
  }
  Image background;
  return flags.run([&](std::span<const ImageView> views, std::span<Image> copies) {
    mattes = predictor.predict(views);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      const int width = copies[i].width(), height = copies[i].height();
      if (replacement && (background.width() != width || background.height() != height)) {
        background = Image(width, height);
        Scaler(width, height, Fit::stretch).paste(*replacement, background, 0, 0);
      }
      lay_over(background, copies[i], mattes[i].map);
    }
  });
}

}  // namespace tercel::cli
