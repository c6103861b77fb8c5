#include "video_flags.h"

#include <atomic>
#include <csignal>

namespace tercel::cli {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

void VideoFlags::declare(CommandLine& line) {
  line.add_number({"--input-width", "N", "A camera's mode, or what a video is scaled to"}, width, 1,
                  16384);
  line.add_number({"--input-height", "N", "Likewise"}, height, 1, 16384);
  line.add_number({"--input-rate", "FPS", "To ask of a camera, or that pictures stand for"}, rate,
                  0.01, 1e4);
  line.add_number({"--input-loop,--loop", "N", "How often to repeat a file; -1 for ever"}, loop, -1,
                  1'000'000'000);
  line.add({"--input-flip", "HOW", "rotate-180, clockwise, counterclockwise, horizontal, ..."},
           flip);
  line.add_number({"--input-latency", "MS", "How long RTSP waits for late packets (200)"}, latency,
                  0, 60'000);
  line.add({"--output-codec", "NAME", "h264, h265, vp8, vp9 or mjpeg"}, codec);
  line.add_number({"--bitrate", "N", "Bits a second (4000000)"}, bitrate, 1000, 1'000'000'000);
}

VideoSourceOptions VideoFlags::applied_to(VideoSourceOptions options) const {
  options.width = width.value_or(options.width);
  options.height = height.value_or(options.height);
  options.rate = rate.value_or(options.rate);
  options.loop = loop.value_or(options.loop);
  options.latency = latency.value_or(options.latency);
  if (!flip.empty()) options.flip = flip;
  return options;
}

VideoOutputOptions VideoFlags::applied_to(VideoOutputOptions options) const {
  options.bitrate = bitrate.value_or(options.bitrate);
  if (!codec.empty()) options.codec = codec;
  return options;
}

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A terminal that closes may send two, and `nohup` has asked for none.
  struct sigaction before{};
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, nullptr, &before);
  if (before.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

bool is_interrupted() { return interrupted; }

}  // namespace tercel::cli
