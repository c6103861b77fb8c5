#include "base/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/tensor.h"

namespace tercel {
namespace {

TEST(Layout, PadsOnlyTheInnermostAxis) {
  EXPECT_EQ(Layout::ordered({2, 5, 3, 4}, {0, 2, 3, 1}, 8).strides, (Shape{96, 1, 32, 8}));
}

TEST(Layout, ChannelsLastSplitsChannelsButDoesNotFlatten) {
  const Layout image = Layout::ordered({2, 6, 3, 4}, {0, 2, 3, 1});
  EXPECT_EQ(image.reshaped({2, 2, 3, 12}).value().strides, (Shape{72, 3, 1, 6}));
  EXPECT_FALSE(image.reshaped({2, 72}));
}

TEST(Layout, AReshapedViewHoldsTheSameSequence) {
  std::vector<Index> numbers(144);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor memory = Tensor::from<Index>({144}, numbers);
  const std::vector<Shape> targets = {{72}, {6, 12}, {12, 1, 6}, {2, 36}, {4, 3, 6}, {2, 3, 2, 6}};
  std::mt19937 random(1);
  int views = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Index> order = {0, 1, 2, 3, 4};
    std::shuffle(order.begin(), order.end(), random);
    const Layout source = Layout::ordered({2, 3, 1, 8, 3}, order).sliced(3, 1, 4, 1 + round % 2);
    for (const Shape& target : targets) {
      const auto view = source.reshaped(target);
      if (!view) continue;
      ++views;
      EXPECT_EQ(memory.gathered(*view).to_vector<Index>(),
                memory.gathered(source).to_vector<Index>());
    }
  }
  EXPECT_GT(views, 50);
}

TEST(Layout, MergesOnlyAxesThatAllOperandsAllow) {
  const Layout image = Layout::ordered({2, 6, 3, 4}, {0, 2, 3, 1});
  const auto loops = merge_axes({image, Layout::row_major({6, 1, 1}).broadcast_to(image.shape)});
  EXPECT_EQ(loops[0].shape, (Shape{24, 6}));
  EXPECT_EQ(loops[1].strides, (Shape{0, 1}));
}

}  // namespace
}  // namespace tercel
