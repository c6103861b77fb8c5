#include "video/sinks/sink.h"

#include <algorithm>

#include "base/strings.h"
#include "video/footprint.h"

namespace tercel::video {
namespace {

bool is_kitti(std::string_view address) {
  return address.starts_with("kitti:") || address.starts_with("kitti-track:");
}

std::filesystem::path kitti_folder(const std::string& address) {
  return address.substr(address.find(':') + 1);
}

bool is_json(const std::string& address) {
  return is_listed(extension_of(address), ".jsonl .json .ndjson");
}

/// The job's, with one for each stream in the place of a view that has %s in its name.
std::vector<SinkSettings> each_sink(const Job& job) {
  const int streams = static_cast<int>(job.sources.size());
  std::vector<SinkSettings> all;
  for (const SinkSettings& settings : job.sinks) {
    const std::string& address = settings.address;
    if (settings.stream >= streams) {
      fail("{} is to show stream {}, but they count from 0 to {}", Address::of(address).shown,
           settings.stream, streams - 1);
    }
    const std::size_t mark = find_placeholder(address, "%s");
    if (mark == std::string::npos || is_kitti(address) || is_json(address)) {
      all.push_back({address, streams == 1 ? 0 : settings.stream, settings.options});
      continue;
    }
    for (int stream = 0; stream < streams; ++stream) {
      all.push_back(
          {std::string(address).replace(mark, 2, text("{}", stream)), stream, settings.options});
    }
  }
  return all;
}

FileSeries kitti_files(const std::string& address) {
  return {kitti_folder(address) / kitti_name(0, 0), [](const std::string& name) {
            return name.starts_with("00_") && name.ends_with(".txt");
          }};
}

std::unique_ptr<Sink> open_sink(const SinkSettings& settings, const Job& job) {
  const std::string& address = settings.address;
  if (is_kitti(address)) return kitti_sink(kitti_folder(address), !address.starts_with("kitti:"));
  if (is_json(address)) return json_file_sink(address);
  if (settings.stream < 0) return tiled_sink(settings, job);
  return annotated_sink(settings, job.primary.value().style);
}

}  // namespace

void guard_files(Job& job, FileGuard& guard) {
  std::vector<SinkSettings> all = each_sink(job);
  std::vector<FileSeries> written;
  for (const SinkSettings& sink : all) {
    if (is_kitti(sink.address)) continue;
    std::ranges::move(files_written_by(Address::of_output(sink.address)),
                      std::back_inserter(written));
  }
  for (SourceSettings& source : job.sources) {
    if (!all.empty()) source.pictures = guard_source(guard, Address::of(source.address), written);
  }
  if (job.primary) job.primary->guard_files(guard);
  for (const ModelConfig& model : job.secondaries) model.guard_files(guard);
  for (const SinkSettings& sink : all) {
    is_kitti(sink.address) ? guard.writes(kitti_files(sink.address))
                           : guard_output(guard, Address::of_output(sink.address));
  }
}

Sinks open_sinks(const Job& job) {
  Sinks sinks;
  for (const SinkSettings& settings : each_sink(job)) sinks.push_back(open_sink(settings, job));
  return sinks;
}

}  // namespace tercel::video
