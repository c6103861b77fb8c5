#include "video/analysis/timeline.h"

#include <gtest/gtest.h>

#include <random>

#include "analytics/shapes.h"
#include "vision/results.h"

namespace tercel::video {
namespace {

/// Somebody of 40 by 100 who walks level, and is in view for some frames.
struct Walk {
  int first = 0, last = 0;
  float start = 0, pace = 0;

  Findings seen_in(int frame) const {
    const float x = start + pace * static_cast<float>(frame - first);
    std::vector<Detection> people;
    if (frame >= first && frame <= last) people.push_back({0, 0.9F, {x - 20, 200, x + 20, 300}});
    Findings findings{true, result_of(people)};
    findings.result.width = 640;
    findings.result.height = 480;
    return findings;
  }
};

struct Watch {
  Crossings crossings;
  int looked_back = 0;  ///< At so many frames.
};

/// Frames come in one buffer, as a camera's may, whose red is their number.
Watch watch(const Walk& walk, int interval) {
  Watch outcome;
  const auto look_back = [&](std::span<const VideoFrame> frames) {
    std::vector<Findings> found;
    for (const VideoFrame& frame : frames) found.push_back(walk.seen_in(*frame.image.pixels));
    outcome.looked_back += static_cast<int>(frames.size());
    return found;
  };
  Timeline timeline({.interval = interval,
                     .shapes = {{parse_line("door=300,0,300,400")}},
                     .look_back = look_back});
  Image buffer(1, 1);
  for (int frame = 0; frame < 100; ++frame) {
    *buffer.row(0) = frame;
    Findings findings = frame % (interval + 1) == 0 ? walk.seen_in(frame) : Findings();
    const Activity activity = timeline.follow(findings, {buffer, frame, frame / 10.0});
    outcome.crossings = activity.counts.lines[0].total();
  }
  return outcome;
}

TEST(Timeline, ACrossingJustAfterComingOrBeforeGoingCountsAtAnyInterval) {
  std::mt19937 random(1);
  const auto between = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (int round = 0; round < 200; ++round) {
    constexpr int steps = 20;
    const int first = between(1, 30), brief = between(0, 2);
    const float pace = static_cast<float>(between(3, 10) * (round % 2 == 0 ? 1 : -1));
    // Its steps before it crosses. The last two kinds come or go beside the line, and never do.
    const int before =
        std::array{brief, steps - 1 - brief, -1 - brief, steps + brief}[round / 2 % 4];
    const Walk walk{first, first + steps, 300 - pace * (static_cast<float>(before) + 0.5F), pace};
    const bool crosses = before >= 0 && before < steps;
    const Crossings counted = watch(walk, round % 13).crossings;
    EXPECT_EQ(counted.out, crosses && pace > 0 ? 1 : 0) << round;
    EXPECT_EQ(counted.in, crosses && pace < 0 ? 1 : 0) << round;
  }
}

TEST(Timeline, LooksBackOnlyWhenSomethingComesOrGoesNearALine) {
  const Watch across = watch({3, 83, 100, 5}, 4);
  EXPECT_EQ(across.crossings.out, 1);
  EXPECT_EQ(across.looked_back, 0);
  EXPECT_EQ(watch({3, 99, 290, 2}, 4).looked_back, 4);
  EXPECT_EQ(watch({3, 99, 290, 0}, 48).looked_back, 16);
}

}  // namespace
}  // namespace tercel::video
