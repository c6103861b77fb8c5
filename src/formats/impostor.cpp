#include "formats/impostor.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace tercel {
namespace {

/// Ultralytics puts JSON, after its length, ahead of TensorRT's own tag.
bool is_tensorrt_engine(std::string_view contents) {
  if (std::uint32_t length = 0; contents.size() > sizeof length && contents[sizeof length] == '{') {
    std::memcpy(&length, contents.data(), sizeof length);
    if (sizeof length + length < contents.size()) contents.remove_prefix(sizeof length + length);
  }
  return contents.starts_with("ftrt") || contents.starts_with("ptrt");
}

}  // namespace

void refuse_impostor(std::string_view contents) {
  if (contents.empty()) fail("the file is empty; download or copy it again");
  if (contents.starts_with("version https://git-lfs")) {
    fail("it is a Git LFS pointer, not the content; run 'git lfs pull' in its repository");
  }
  if (contents.starts_with("PK\3\4")) {
    fail("it is a zip archive or a PyTorch checkpoint; unpack it, or export the model to ONNX");
  }
  if (contents.starts_with("\x1f\x8b\x08")) fail("it is a gzip archive; unpack it");
  if (contents.starts_with("\xff\xd8\xff") || contents.starts_with("\x89PNG")) {
    fail("it is a picture; check the order of the arguments");
  }
  if (contents.starts_with("\x89HDF")) fail("it is a Keras (HDF5) file; export the model to ONNX");
  if (is_tensorrt_engine(contents)) {
    fail(ErrorKind::unsupported,
         "it is a TensorRT engine, which only TensorRT can open; pass the ONNX file that it was "
         "built from");
  }

  const std::string_view start = contents.substr(0, 64);
  const std::string_view words =
      start.substr(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  for (const std::string_view tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML", "<?xml"}) {
    if (words.starts_with(tag)) fail("it is a web page (HTML); download the raw file instead");
  }
}

}  // namespace tercel
