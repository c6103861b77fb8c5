#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tercel/image.h"

namespace tercel {

/// The last cannot be read. Listing it gets it reported instead of passed over.
inline constexpr std::string_view picture_extensions =
    ".jpg .jpeg .jpe .jfif .jif .pjpeg .mpo .png .apng .webp .tif .tiff .heic .heif .hif .avif "
    ".bmp .dib .gif .tga .pnm .ppm .pgm .jxl";

bool has_picture_extension(const std::filesystem::path& path);

/// Whether pictures can be written under such a name.
bool is_writable_format(const std::filesystem::path& path);
void require_writable_format(const std::filesystem::path& path);

/// The files in a folder and the folders below it, linked ones too, by name, without hidden ones.
std::vector<std::string> files_in(const std::filesystem::path& folder,
                                  bool (*is_wanted)(const std::filesystem::path&));

/// The same for pictures. Folders that may not be read come last, to be reported like files that
/// cannot be.
std::vector<std::string> pictures_in(const std::filesystem::path& folder);

/// The files for each source: a folder's pictures, a wildcard's matches, or else the source itself.
/// Fails if a folder has none.
std::vector<std::string> find_pictures(const std::vector<std::string>& sources);

/// Pictures that were read together.
struct PictureGroup {
  std::vector<Image> images;
  std::vector<std::size_t> numbers;   ///< Each image's position among the files.
  std::vector<std::string> failures;  ///< Why others could not be read.
  std::size_t done = 0;               ///< Files so far, these included.

  std::vector<ImageView> views() const { return {images.begin(), images.end()}; }
};

/// Hands `take` the files in order, `batch` pictures at a time, while other threads read ahead.
void read_pictures(std::span<const std::string> files, std::size_t batch,
                   const std::function<void(PictureGroup&)>& take);

}  // namespace tercel
