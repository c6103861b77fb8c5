#include "vision/recipe.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tercel::test {
namespace {

/// Gives the red of each pixel.
Recipe recipe_of_reds(int width, int height) {
  return {{.width = width,
           .height = height,
           .channels = 1,
           .weights = {{1}},
           .margin = {114, 114, 114}}};
}

Image image_of_reds(int width, const std::vector<int>& reds) {
  Image image(width, static_cast<int>(reds.size()) / width);
  for (std::size_t i = 0; i < reds.size(); ++i) image.row(0)[3 * i] = reds[i];
  return image;
}

std::vector<float> seen(const Recipe& recipe, const Picture& picture) {
  return resample_pictures({recipe.format, {picture}}).to_vector<float>();
}

TEST(Recipe, WarpsAsOpenCvDoes) {
  const Recipe recipe = recipe_of_reds(4, 2);
  const Image image = image_of_reds(3, {10, 200, 30, 250, 0, 120});
  const Warp warp{{{0.9F, 0.3F, -0.4F}, {-0.2F, 1.1F, 0.1F}, {0.05F, 0.02F, 1}}};
  // From warpPerspective, with the matrix moved by half a pixel on either side.
  const std::array<std::array<float, 8>, 2> wanted{
      {{47.7F, 106.7F, 141.2F, 79.6F, 237.5F, 74.1F, 82.3F, 71.6F},
       {17.5F, 105.0F, 157.5F, 40.6F, 250.0F, 74.1F, 82.3F, 63.8F}}};
  for (const Outside outside : {Outside::margin, Outside::edge}) {
    Picture picture;
    recipe.place(image, warp, outside, picture);
    const std::vector<float> got = seen(recipe, picture);
    // OpenCV rounds each position to a 32nd of a pixel.
    for (int i = 0; i < 8; ++i)
      EXPECT_NEAR(got[i], wanted.at(static_cast<int>(outside))[i], 4) << i;
  }
}

TEST(Recipe, AWarpThatIsNotFiniteShowsOnlyMargin) {
  const Recipe recipe = recipe_of_reds(2, 1);
  const Image image = image_of_reds(1, {10});
  Picture picture;
  for (const Warp& warp : {warp_onto(2, 1, {}), Warp{{{1, 0, 0}, {0, 1, 0}, {-1, 0, 1}}}}) {
    recipe.place(image, warp, Outside::edge, picture);
    EXPECT_EQ(seen(recipe, picture), std::vector<float>(2, 114));
  }
}

TEST(Recipe, ARegionIsSeenAsIfItWereCutOut) {
  Recipe recipe = recipe_of_reds(6, 6);
  recipe.fit = Fit::letterbox;
  recipe.resampling = Resampling::pil_bicubic;
  const Image whole = image_of_reds(3, {255, 255, 255, 255, 7, 90});
  const Image part = image_of_reds(2, {7, 90});
  Picture of_whole, of_part;
  const Frame frame = recipe.place(whole, {{1, 9}, {1, 1}}, of_whole);
  recipe.place(part, of_part);
  EXPECT_EQ(seen(recipe, of_whole), seen(recipe, of_part));
  const Spot corner = frame.to_image(6, 4);
  EXPECT_FLOAT_EQ(corner.x, 3);
  EXPECT_FLOAT_EQ(corner.y, 2);
}

}  // namespace
}  // namespace tercel::test
