#include "video/footprint.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "video/pipeline_text.h"

namespace tercel::video {
namespace {

using Kind = Address::Kind;

FileSeries series_of(const NumberedName& name) {
  const NumberedName last{name.before.substr(name.before.rfind('/') + 1), name.after, name.digits};
  return {name.with(0), [last](const std::string& file) { return last.gives(file); }};
}

/// The paths that a pipeline's sinks name, or else those of its other elements.
std::vector<std::string> locations_in(const std::string& pipeline, bool of_sinks) {
  std::vector<std::string> paths;
  for (const Element& element : elements_of(pipeline)) {
    if (element.is_sink() != of_sinks) continue;
    for (const auto& [property, value] : element.properties) {
      if (value.empty() || (!property.ends_with("location") && property != "uri")) continue;
      if (value.find("://") == std::string::npos) paths.push_back(value);
      if (value.starts_with("file://")) paths.push_back(Address::of(value).target);
    }
  }
  return paths;
}

/// A path may be a wildcard or a numbered name. If it has no files, opening it will say so.
std::vector<std::string> files_at(const std::string& path) {
  try {
    return Address{Kind::pictures, path}.pictures();
  } catch (const Error&) {
    return {};
  }
}

void guard_path(FileGuard& guard, const std::string& path, bool may_be_numbered) {
  const auto numbered = may_be_numbered ? NumberedName::of(path) : std::nullopt;
  numbered ? guard.writes(series_of(*numbered)) : guard.writes(path);
}

/// Only a muxer can put tercel's mark in a file of the user's pipeline. Without this exception, a
/// second run could not replace any other.
void guard_sinks_of(FileGuard& guard, const std::string& pipeline) {
  for (const std::string& path : locations_in(pipeline, true)) {
    const bool gets_mark = is_listed(extension_of(path), ".mp4 .mov .mkv .webm .avi");
    const bool overwrites = std::exchange(guard.overwrites, guard.overwrites || !gets_mark);
    guard_path(guard, path, true);
    guard.overwrites = overwrites;
  }
}

}  // namespace

std::vector<std::string> files_read_by(const Address& source) {
  if (source.kind == Kind::file) return {source.target};
  if (source.kind == Kind::pictures) return files_at(source.target);
  if (source.kind != Kind::pipeline) return {};
  std::vector<std::string> files;
  for (const std::string& path : locations_in(source.target, false)) {
    std::ranges::move(files_at(path), std::back_inserter(files));
  }
  return files;
}

std::vector<FileSeries> files_written_by(const Address& output) {
  if (output.kind != Kind::pictures && output.kind != Kind::file) return {};
  const auto numbered =
      output.kind == Kind::pictures ? NumberedName::of(output.target) : std::nullopt;
  return {numbered ? series_of(*numbered) : FileSeries::of(output.target)};
}

std::vector<std::string> without_earlier_results(std::vector<std::string> pictures,
                                                 std::span<const FileSeries> outputs) {
  std::vector<std::string> others;
  std::ranges::copy_if(pictures, std::back_inserter(others), [&](const std::string& file) {
    const auto holds_it = [&](const FileSeries& output) { return output.holds(file); };
    return std::ranges::none_of(outputs, holds_it) || !is_marked(file);
  });
  return others.empty() ? pictures : others;
}

std::vector<std::string> guard_source(FileGuard& guard, const Address& source,
                                      std::span<const FileSeries> outputs) {
  std::vector<std::string> files = files_read_by(source);
  if (source.kind == Kind::pictures) files = without_earlier_results(std::move(files), outputs);
  for (const std::string& file : files) guard.reads(file);
  return source.kind == Kind::pictures ? files : std::vector<std::string>();
}

void guard_output(FileGuard& guard, const Address& output) {
  if (output.kind == Kind::pipeline) {
    guard_source(guard, output);  // It may lay a logo over the frames.
    guard_sinks_of(guard, output.target);
  } else if (output.kind == Kind::pictures || output.kind == Kind::file) {
    guard_path(guard, output.target, output.kind == Kind::pictures);
  }
}

}  // namespace tercel::video
