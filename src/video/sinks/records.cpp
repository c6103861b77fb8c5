// Results as text: JSON lines and KITTI files.

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/atomic_file.h"
#include "base/error.h"
#include "video/sinks/sink.h"
#include "vision/result_json.h"

namespace tercel::video {
namespace {

class JsonFile final : public Sink {
 public:
  explicit JsonFile(std::filesystem::path file) : path_(std::move(file)) {
    if (path_.has_parent_path()) create_folder(path_.parent_path());
  }

  bool write(const Result& result) override {
    if (!stream_.is_open()) {
      start_anew(path_);
      stream_.open(path_);
    }
    // Flushed, for those who follow the file as it grows.
    const std::string line = json_line(result) + '\n';
    if (stream_ << line << std::flush) {
      size_ += line.size();
      return true;
    }
    const std::string cause = std::generic_category().message(errno);
    if (stream_.is_open()) {
      stream_.close();
      std::error_code ignored;
      std::filesystem::resize_file(path_, size_, ignored);  // So that it ends with a whole line.
    }
    fail(ErrorKind::device, "{}: cannot write it ({}); check the folder and the free space",
         path_.string(), cause);
  }

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
  std::size_t size_ = 0;
};

class KittiFolder final : public Sink {
 public:
  KittiFolder(std::filesystem::path folder, bool with_ids)
      : folder_(std::move(folder)), with_ids_(with_ids) {
    create_folder(folder_);
  }

  bool write(const Result& result) override {
    const auto write_objects = [&](std::ostream& out) {
      for (const Object& it : result.findings.objects) {
        std::string label = it.label;
        std::ranges::replace(label, ' ', '_');  // Spaces part the columns.
        out << text("{}{} 0.0 0 0.0 {:f} {:f} {:f} {:f} 0.0 0.0 0.0 0.0 0.0 0.0 0.0 {:f}\n", label,
                    with_ids_ ? text(" {}", it.id) : "", it.box.x1, it.box.y1, it.box.x2, it.box.y2,
                    it.score);
      }
    };
    write_atomically(folder_ / kitti_name(result.stream, result.frame.number), write_objects,
                     false);
    return true;
  }

 private:
  std::filesystem::path folder_;
  bool with_ids_;
};

}  // namespace

std::string kitti_name(int stream, Index frame) {
  return text("00_{:03}_{:06}.txt", stream, frame);
}

std::string json_line(const Result& result) {
  const Findings& findings = result.findings;
  Json detections = Json::array();
  for (const Object& object : findings.objects) {
    Json members = json_of(object);
    if (object.id != 0) members["id"] = object.id;
    if (!object.classes.empty()) members["classes"] = json_of(object.classes);
    detections.emplace_back(std::move(members));
  }
  Json line{{"stream", result.stream},
            {"frame", result.frame.number},
            {"seconds", rounded(result.frame.seconds, 3)}};
  line["detections"] = std::move(detections);
  if (!findings.classes.empty()) line["classes"] = json_of(findings.classes);
  if (!findings.is_inferred) line["inferred"] = false;
  return to_line(line);
}

std::unique_ptr<Sink> json_file_sink(const std::filesystem::path& file) {
  return std::make_unique<JsonFile>(file);
}

std::unique_ptr<Sink> kitti_sink(const std::filesystem::path& folder, bool with_ids) {
  return std::make_unique<KittiFolder>(folder, with_ids);
}

}  // namespace tercel::video
