#pragma once

#include "tercel/video.h"
#include "video/address.h"

namespace tercel::video {

/// What `options` mean to jetson-utils. It counts a file's passes, not its repeats. And since most
/// CSI cameras are mounted upside down, it swaps "none" and "rotate-180" for them.
inline VideoSourceOptions as_jetson_utils(const std::string& address, VideoSourceOptions options) {
  if (options.loop > 0) --options.loop;
  if (Address::of(address).kind != Address::Kind::csi) return options;
  if (options.flip.empty() || options.flip == "none") {
    options.flip = "rotate-180";
  } else if (options.flip == "rotate-180") {
    options.flip = "none";
  }
  return options;
}

}  // namespace tercel::video
