#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace tercel {

/// A whole file in memory, read-only. Tensors that point into it hold the shared pointer.
///
/// A small file is copied, and nothing that happens to it afterwards matters. A large one is mapped
/// so that the system can page it out. Whoever writes into that one changes these bytes, so what is
/// made from them must pass a FileWatch before anyone sees it.
class MappedFile {
 public:
  static constexpr std::size_t largest_copied = std::size_t{16} << 20;

  /// Fails, without naming the file, if it cannot be read: the caller adds that context.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view chars() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  /// Fails if the bytes may have changed since the file was opened.
  void expect_unchanged() const;

 private:
  class Source;

  MappedFile();

  std::span<const std::byte> bytes_;
  std::unique_ptr<Source> source_;  ///< Null for a copy.
};

/// The mapped files that some work depends on.
class FileWatch {
 public:
  /// While one lives, the files that its thread maps join the watch, and `write_atomically` on that
  /// thread keeps the old file if any of them has changed.
  class Scope {
   public:
    explicit Scope(FileWatch& watch);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    /// For all the scopes that the calling thread is in.
    static void add(const std::shared_ptr<const MappedFile>& file);
    static void expect_unchanged();

   private:
    FileWatch& watch_;
    Scope* outer_;
  };

  /// Takes one system call for each file, and no memory.
  void expect_unchanged() const;

 private:
  std::vector<std::weak_ptr<const MappedFile>> files_;
};

}  // namespace tercel
