#include "vision/picture_files.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/cores.h"
#include "base/strings.h"
#include "vision/codecs/codecs.h"
#include "vision/read_ahead.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  const bool any = glob(pattern.c_str(), 0, nullptr, &found) == 0;
  const std::shared_ptr<void> cleanup(&found, globfree);
  if (!any) return {pattern};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// Downloads and caches often leave a picture with no ending, or with a number for one.
bool is_unnamed_picture(const fs::path& path) {
  std::error_code ignored;
  const bool has_ending =
      std::ranges::any_of(extension_of(path), [](char c) { return c >= 'a' && c <= 'z'; });
  if (has_ending || !fs::is_regular_file(path, ignored)) return false;
  std::array<std::uint8_t, 12> start{};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(start.data()), start.size());
  return codecs::decoder_for(start) != nullptr;
}

bool is_closed(const fs::path& folder) { return access(folder.c_str(), R_OK | X_OK) != 0; }

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> closed;  ///< Folders that may not be read.
};

Listing list_folder(const fs::path& folder, bool (*is_wanted)(const fs::path&)) {
  Listing listing;
  std::error_code error, ignored;
  std::vector<fs::path> above{fs::canonical(folder, ignored)};  // A link to one of these is a loop.
  constexpr auto through_links = fs::directory_options::follow_directory_symlink;
  for (fs::recursive_directory_iterator entry(folder, through_links, error); entry != end(entry);
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory(ignored) && is_closed(entry->path())) {
      entry.disable_recursion_pending();
      // File systems keep one of their own that only root may read.
      if (entry->path().filename() != "lost+found") listing.closed.push_back(entry->path());
    } else if (entry->is_directory(ignored)) {
      above.resize(entry.depth() + 1);
      above.push_back(fs::canonical(entry->path(), ignored));
      if (std::ranges::count(above, above.back()) > 1) entry.disable_recursion_pending();
    } else {
      entry.disable_recursion_pending();  // It may be a link that leads nowhere.
      if (is_wanted(entry->path())) listing.files.push_back(entry->path());
    }
  }
  if (error)
    fail(ErrorKind::not_found, "{}: cannot list it ({}); check the path", folder.string(),
         error.message());
  std::ranges::sort(listing.files);
  return listing;
}

}  // namespace

bool has_picture_extension(const fs::path& path) {
  return is_listed(extension_of(path), picture_extensions);
}

bool is_writable_format(const fs::path& path) {
  return is_listed(extension_of(path), ".jpg .jpeg .png");
}

void require_writable_format(const fs::path& path) {
  if (is_writable_format(path)) return;
  fail("pictures are written as .jpg or .png; end the name in one of those");
}

std::vector<std::string> files_in(const fs::path& folder, bool (*is_wanted)(const fs::path&)) {
  return list_folder(folder, is_wanted).files;
}

std::vector<std::string> pictures_in(const fs::path& folder) {
  auto [files, closed] = list_folder(folder, [](const fs::path& path) {
    return has_picture_extension(path) || is_unnamed_picture(path);
  });
  files.insert(files.end(), closed.begin(), closed.end());
  return files;
}

std::vector<std::string> find_pictures(const std::vector<std::string>& sources) {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const std::string& source : sources) {
    for (const std::string& match :
         fs::exists(source, ignored) ? std::vector{source} : matches_of(source)) {
      const auto found = fs::is_directory(match, ignored) ? pictures_in(match) : std::vector{match};
      if (found.empty()) fail("{}: there are no pictures in this folder", match);
      files.insert(files.end(), found.begin(), found.end());
    }
  }
  return files;
}

void read_pictures(std::span<const std::string> files, std::size_t batch,
                   const std::function<void(PictureGroup&)>& take) {
  ReadAhead reader(files, std::min<std::size_t>(std::max<Index>(available_cores(), batch), 16));
  PictureGroup group;
  for (std::size_t number = 0; number < files.size();) {
    try {
      group.images.push_back(reader.read(number));
      group.numbers.push_back(number);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::out_of_memory && !group.images.empty()) {
        take(group);  // It may fit alone.
        group = {};
        continue;
      }
      group.failures.emplace_back(error.what());
    }
    group.done = ++number;
    if (group.images.size() < batch && group.done < files.size()) continue;
    take(group);
    group = {};
  }
}

}  // namespace tercel
