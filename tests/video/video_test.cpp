#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/secrets.h"
#include "video/address.h"
#include "video/analysis/tracker.h"
#include "video/jetson/options.h"
#include "video/sources/queues.h"
#include "vision/matching.h"
#include "vision/results.h"

namespace tercel::video {
namespace {

TEST(Matching, IsAsGoodAsTryingEveryOrder) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const int rows = random() % 6, columns = random() % 6;
    std::vector<float> gains(rows * columns);
    for (float& gain : gains) gain = static_cast<float>(random() % 9) - 3;

    std::vector<int> order(std::max(rows, columns));
    std::iota(order.begin(), order.end(), 0);
    float best = 0;
    do {
      float total = 0;
      for (int row = 0; row < rows; ++row) {
        if (order[row] < columns) total += std::max(0.0F, gains[row * columns + order[row]]);
      }
      best = std::max(best, total);
    } while (std::next_permutation(order.begin(), order.end()));

    const std::vector<int> partners = best_matching(gains, rows, columns);
    float total = 0;
    for (int row = 0; row < rows; ++row) {
      if (partners[row] < 0) continue;
      EXPECT_EQ(std::ranges::count(partners, partners[row]), 1);
      total += gains[row * columns + partners[row]];
    }
    EXPECT_EQ(total, best) << round;
  }
}

class Tracking : public testing::Test {
 protected:
  static Detection at(int x, float score = 0.9F, int class_id = 0) {
    return {class_id, score, {static_cast<float>(x), 0, static_cast<float>(x + 40), 100}};
  }

  /// The ids of those that are not weak.
  std::vector<int> see(const std::vector<Detection>& detections, int frames_later = 1) {
    Findings findings{.is_inferred = true};
    std::vector<Detection> confident;
    for (const Detection& it : detections)
      (it.score > 0.25F ? confident : findings.weak).push_back(it);
    findings.result = result_of(confident);
    tracker_.follow(findings, frame_ += frames_later);
    return findings.result.ids;
  }

  using Ids = std::vector<int>;

 private:
  Tracker tracker_;
  Index frame_ = 0;
};

TEST_F(Tracking, TwoThatCrossKeepTheirIds) {
  for (int i = 0; i < 40; ++i) {
    const Detection right = at(10 * i), left = at(405 - 10 * i);
    if (std::abs(i - 20) <= 2) {
      EXPECT_EQ(see({right}), Ids{1});  // The other is behind it.
    } else {
      EXPECT_EQ(see({right, left}), (Ids{1, 2})) << i;
    }
  }
}

TEST_F(Tracking, WeakDetectionsCarryATrackRoundATurnButStartNone) {
  for (int i = 0; i < 10; ++i) see({at(5 * i), at(900, 0.15F)});
  for (int i = 0; i < 50; ++i) see({at(45 - i, 0.15F)});
  EXPECT_EQ(see({at(-5), at(900)}), (Ids{1, 2}));
}

TEST_F(Tracking, AHeadThatBecomesAPersonKeepsItsId) {
  see({{0, 0.5F, {10, 80, 30, 100}}});
  see({});
  EXPECT_EQ(see({at(5)}), Ids{1});
}

TEST_F(Tracking, DroppedFramesAreAllowedFor) {
  for (int i = 0; i < 10; ++i) see({at(10 * i)});
  EXPECT_EQ(see({at(190)}, 10), Ids{1});
}

TEST_F(Tracking, WhatIsLongGoneOrOfAnotherKindIsNew) {
  for (int i = 0; i < 3; ++i) see({at(0), at(500), at(900)});
  EXPECT_EQ(see({at(15, 0.9F, 1), at(500, 0.9F, 1)}), (Ids{4, 2}));
  for (int i = 0; i < 31; ++i) see({});
  EXPECT_EQ(see({at(900)}), Ids{5});
}

TEST(FrameQueues, BatchesAreDrawnFromAllStreamsInTurn) {
  FrameQueues queues(3, 4, {});
  for (const int stream : {0, 0, 0, 0, 2, 2}) queues.put({stream});
  std::vector<int> order;
  for (int i = 0; i < 2; ++i) {
    for (const Arrival& arrival : queues.take({})) order.push_back(arrival.stream);
    order.push_back(-1);
  }
  EXPECT_EQ(order, (std::vector{0, 2, 0, 2, -1, 0, 0, -1}));
}

TEST(Addresses, SecretsAreHidden) {
  for (const auto& [given, shown] : std::vector<std::pair<std::string, std::string>>{
           {"a rtsp://me:p@ s/s@cam:554/x, then http://you:2@b",
            "a rtsp://me:***@cam:554/x, then http://you:***@b"},
           {"http://cam/?loginpas=a&b=1: it is gone", "http://cam/?loginpas=***&b=***: it is gone"},
           {"https://s3/v.mp4?X-Amz-Signature=a%2F&c2VjcmV0==",
            "https://s3/v.mp4?X-Amz-Signature=***&***"},
           {"src user-pw = a&b ! c user-pw='d e' f", "src user-pw = *** ! c user-pw='***' f"},
           {R"(passphrase="a\" b" c)", R"(passphrase="***" c)"},
           {"rtsp:/me:pw@cam", "rtsp:/me:***@cam"},
           {"rtsp//me:pw@cam", "rtsp//me:***@cam"},
           {"me:pw@cam/1?auth=x", "me:***@cam/1?auth=***"},
           {"https://token@host/a", "https://***@host/a"},
           {"location=rtmp://host/live/key", "location=rtmp://host/live/***"},
           {"rtsp://cam/user=me_password=pw_channel=1", "rtsp://cam/user=me_password=***"}}) {
    EXPECT_EQ(hide_secrets(given), shown);
  }
  EXPECT_EQ(Address::of("rtsp://cam/?a=b c").shown, "rtsp://cam/?a=***");
  for (const char* plain : {"me@home rtsp://cam:554/x", "rtsp://me@cam:554/x", "://", "a?.jpg\n",
                            "did you mean --a? x264enc key-int-max=60", "pw=", "//?"}) {
    EXPECT_EQ(hide_secrets(plain), plain);
  }
}

TEST(Addresses, CamerasAreTurnedAndFilesRepeatedAsJetsonUtilsDoes) {
  const auto flip = [](const char* address, const char* given) {
    return as_jetson_utils(address, {.flip = given}).flip;
  };
  EXPECT_EQ(flip("csi://0", ""), "rotate-180");
  EXPECT_EQ(flip("1", "none"), "rotate-180");
  EXPECT_EQ(flip("csi://0", "rotate-180"), "none");
  EXPECT_EQ(flip("csi://0", "vertical"), "vertical");
  EXPECT_EQ(flip("/dev/video0", ""), "");
  for (const auto& [passes, repeats] : {std::pair(-1, -1), {0, 0}, {1, 0}, {3, 2}}) {
    EXPECT_EQ(as_jetson_utils("a.mp4", {.loop = passes}).loop, repeats);
  }
}

TEST(Addresses, LoginsAreTakenOut) {
  const auto parts = [](const char* uri) {
    const Login login = Login::of(uri);
    return login.uri + " " + login.user + " " + login.password;
  };
  EXPECT_EQ(parts("rtsp://me:a@b#%41%@cam:554/x"), "rtsp://cam:554/x me a@b#A%");
  EXPECT_EQ(parts("rtsp://me:a%40@cam/x"), "rtsp://cam/x me a@");
  EXPECT_EQ(parts("rtsp://cam:554/x@y"), "rtsp://cam:554/x@y  ");
}

}  // namespace
}  // namespace tercel::video
