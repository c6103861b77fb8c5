// Frames that a GPU decodes. Where there is none, a stand-in shows what the decoder would be given.

#include "video/sources/gpu_reader.h"

#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "base/error.h"
#include "cuda/backend.h"
#include "http/server.h"
#include "runtime/pictures.h"
#include "support/pcm_video.h"
#include "support/scratch_folder.h"
#include "video/media.h"
#include "video/sources/annex_b.h"
#include "vision/host_pixels.h"

namespace tercel::video {
namespace {

using Unit = std::vector<std::uint8_t>;

void expect_pcm_pixels(const ImageView& anywhere, int frame, int width, int height) {
  const HostPixels pixels(anywhere);
  const ImageView& image = pixels.view();
  ASSERT_EQ(std::pair(image.width, image.height), std::pair(width, height)) << frame;
  int wrong = 0;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Index at = chroma_offset(image.chroma, x, y);
      wrong += image.pixels[y * image.row_bytes + x] != test::pcm_sample(frame, 0, x, y) ||
               image.chroma.u[at] != test::pcm_sample(frame, 1, x / 2, y / 2) ||
               image.chroma.v[at] != test::pcm_sample(frame, 2, x / 2, y / 2);
    }
  }
  EXPECT_EQ(wrong, 0) << frame;
}

/// Keeps what it is given, and gives an empty frame for each unit until it has had `most`.
class StandInDecoder final : public cuda::VideoDecoder {
 public:
  StandInDecoder(std::vector<Unit>& units, std::size_t most) : units_(units), most_(most) {}

  std::vector<cuda::DecodedFrame> decode(std::span<const std::uint8_t> unit,
                                         std::optional<std::int64_t> time) override {
    if (unit.empty()) return {};
    if (units_.size() == most_) fail("it has had enough");
    units_.emplace_back(unit.begin(), unit.end());
    return {{.time = time.value_or(0)}};
  }

 private:
  std::vector<Unit>& units_;
  std::size_t most_;
};

class GpuReader : public test::InScratchFolder {
 protected:
  static constexpr int frames = 6;

  /// It changes in mid-stream, and neither is made of whole blocks.
  static int width_of(int frame) { return frame < 4 ? 200 : 330; }
  static int height_of(int frame) { return frame < 4 ? 150 : 170; }
  static Unit unit_of(int frame) {
    return test::pcm_frame(frame, width_of(frame), height_of(frame));
  }

  Address write(const std::string& name) {
    std::ofstream file(folder / name, std::ios::binary);
    for (int i = 0; i < frames; ++i) std::ranges::copy(unit_of(i), std::ostreambuf_iterator(file));
    return Address::of(folder / name);
  }

  static std::vector<VideoFrame> read_all(const OpenReader& open) {
    std::vector<VideoFrame> all;
    for (const auto reader = open(); !reader->has_ended;) {
      if (std::optional<VideoFrame> frame = reader->read()) all.push_back(std::move(*frame));
    }
    return all;
  }

  /// A frame whose brightness tells its number.
  static Image grey(int number) {
    Image image(64, 64);
    std::fill_n(image.row(0), 64 * 64 * 3, 40 * number);
    return image;
  }

  /// Those of the `grey` frames that the units give, to a decoder that has nothing else.
  std::vector<int> numbers_in_units(const std::string& codec) {
    const std::filesystem::path bare = folder / ("units." + codec);
    std::ofstream file(bare, std::ios::binary);
    for (const Unit& unit : units) std::ranges::copy(unit, std::ostreambuf_iterator(file));
    file.close();
    std::vector<int> numbers;
    for (const VideoFrame& frame : read_all(media_reader(Address::of(bare), settings))) {
      numbers.push_back((*Image(frame.image).row(0) + 20) / 40);
    }
    return numbers;
  }

  static int free_port() {
    const http::Server server({.port = 0}, {}, [](const http::Exchange& /*exchange*/) {}, 1);
    return std::stoi(server.url().substr(server.url().rfind(':') + 1));
  }

  static bool has_gstreamer() {
    try {
      return has_element("avdec_h264");
    } catch (const Error&) {
      return false;
    }
  }

  OpenReader with_stand_in(const Address& address, std::size_t most) {
    return gpu_reader(
        address, settings,
        [=, this](auto) { return std::make_unique<StandInDecoder>(units, most); },
        [=, this] { return media_reader(address, settings)(); });
  }

  std::vector<std::string> notes;
  SourceSettings settings{.options = {.on_note = [this](auto line) { notes.emplace_back(line); }}};
  std::vector<Unit> units;
};

TEST_F(GpuReader, ABareFileIsCutIntoAccessUnits) {
  EXPECT_EQ(read_all(with_stand_in(write("clip.h264"), frames)).size(), frames);
  for (int i = 0; i < frames; ++i) EXPECT_TRUE(units.at(i) == unit_of(i)) << i;

  // H.265's parameters, two slices of one picture, a suffix, and the next picture's slice.
  const Unit stream{0,  0, 1,    64, 1, 9, 0,  0, 1, 38, 1, 0x80, 0, 0, 1,
                    38, 1, 0x40, 0,  0, 1, 80, 1, 9, 0,  0, 1,    2, 1, 0x80};
  EXPECT_EQ(first_access_unit(stream, cuda::VideoCodec::h265), 24);
  for (std::size_t size = 0; size < stream.size(); ++size) {
    EXPECT_EQ(first_access_unit(std::span(stream).first(size), cuda::VideoCodec::h265), size);
  }
}

TEST_F(GpuReader, GStreamerGivesTheAccessUnitsOfAnyOtherFile) {
  if (!has_gstreamer()) GTEST_SKIP() << "there is no GStreamer";
  EXPECT_EQ(read_all(with_stand_in(write("clip.video"), frames)).size(), frames);
  for (int i = 0; i < frames; ++i)
    EXPECT_FALSE(std::ranges::search(units.at(i), unit_of(i)).empty());
  EXPECT_TRUE(notes.empty());
}

TEST_F(GpuReader, TheUnitsOfAContainerDecodeToItsFrames) {
  if (!has_gstreamer()) GTEST_SKIP() << "there is no GStreamer";
  for (const auto& [name, codec] :
       {std::pair{"a.mp4", "h264"}, {"b.mkv", "h264"}, {"c.ts", "h264"}, {"d.mp4", "h265"}}) {
    SCOPED_TRACE(name);
    VideoOutput output(folder / name, {.codec = codec});
    for (int i = 0; i < frames; ++i) output.render(grey(i));
    output.close();

    units.clear();
    const Address address = Address::of(folder / name);
    std::vector<double> times, expected_times;
    for (const VideoFrame& it : read_all(with_stand_in(address, frames)))
      times.push_back(it.seconds);
    for (const VideoFrame& it : read_all(media_reader(address, settings))) {
      expected_times.push_back(it.seconds);
    }
    std::ranges::sort(times);
    ASSERT_EQ(times.size(), frames);
    for (int i = 0; i < frames; ++i) EXPECT_NEAR(times[i], expected_times.at(i), 1e-6);
    EXPECT_EQ(numbers_in_units(codec), std::vector({0, 1, 2, 3, 4, 5}));
  }
  EXPECT_TRUE(notes.empty());
}

TEST_F(GpuReader, TheUnitsOfRtspDecodeToItsFrames) {
  if (!has_gstreamer()) GTEST_SKIP() << "there is no GStreamer";
  const std::string address = text("rtsp://127.0.0.1:{}/camera", free_port());
  VideoOutput camera(address);
  const std::jthread filming([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      camera.render(grey(3));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  settings.options.latency = 0;
  const auto reader = with_stand_in(Address::of(address), frames)();
  while (units.size() < frames && notes.empty() && !reader->has_ended) reader->read();
  EXPECT_TRUE(reader->is_live && notes.empty());
  EXPECT_EQ(numbers_in_units("h264"), std::vector(frames, 3));
}

TEST_F(GpuReader, SoftwareTakesOverWhereTheGpuStops) {
  if (!has_gstreamer()) GTEST_SKIP() << "there is no GStreamer";
  const OpenReader open = with_stand_in(write("clip.h264"), 2);
  for (const int first_in_software : {2, 0}) {
    const std::vector<VideoFrame> all = read_all(open);
    ASSERT_EQ(all.size(), frames);
    for (int i = first_in_software; i < frames; ++i) {
      expect_pcm_pixels(all[i].image, i, width_of(i), height_of(i));
    }
  }
  ASSERT_EQ(notes.size(), 1);
  EXPECT_TRUE(notes[0].ends_with("the GPU cannot take them: it has had enough"));
}

TEST_F(GpuReader, AJetsonsBuffersAreSurfacesUntilOneIsRefused) {
  if (!has_gstreamer()) GTEST_SKIP() << "there is no GStreamer";
  std::ofstream(folder / "surfaces") << "ABCDEF";
  const Launch launch{
      "filesrc name=source blocksize=1 ! "
      "video/x-raw(memory:NVMM),format=NV12,width=200,height=150,framerate=25/1 ! "
      "appsink name=tercel sync=false",
      {{"source", "location", folder / "surfaces"}}};
  std::string seen;
  const auto copy = [&](void* surface, int width, int height) {
    if (seen.size() == 3) fail("it has had enough");
    seen += *static_cast<char*>(surface);
    return cuda::DecodedFrame{{.width = width, .height = height, .memory = Memory::device}};
  };
  const Address address = write("clip.h264");
  const std::vector<VideoFrame> all = read_all(surface_reader(
      address, settings, launch, [&] { return copy; }, media_reader(address, settings)));
  ASSERT_EQ(all.size(), frames);
  EXPECT_EQ(seen, "ABC");
  EXPECT_EQ(std::tuple(all[2].image.width, all[2].image.memory), std::tuple(200, Memory::device));
  expect_pcm_pixels(all[3].image, 3, width_of(3), height_of(3));
  EXPECT_EQ(notes.size(), 1);
}

TEST_F(GpuReader, FramesKeepTheirPixelsAndTimesThroughAChangeOfSize) {
  if (cuda::device_count() == 0) GTEST_SKIP() << "there is no GPU";
  std::unique_ptr<cuda::VideoDecoder> decoder;
  try {
    decoder = create_video_decoder(0, cuda::VideoCodec::h264);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  std::vector<cuda::DecodedFrame> all;
  for (int i = 0; i <= frames; ++i) {
    std::ranges::move(decoder->decode(i < frames ? unit_of(i) : Unit(), 1'000'001 * (i + 1)),
                      std::back_inserter(all));
  }
  decoder.reset();
  ASSERT_EQ(all.size(), frames);
  for (int i = 0; i < frames; ++i) {
    EXPECT_EQ(all[i].image.memory, Memory::device);
    EXPECT_EQ(all[i].time, 1'000'001 * (i + 1));
    expect_pcm_pixels(all[i].image, i, width_of(i), height_of(i));
  }
}

}  // namespace
}  // namespace tercel::video
