#include "hub/repository.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/strings.h"
#include "engine/user_cache.h"
#include "hub/folder_lock.h"
#include "hub/http/http.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;

/// What the hub says of a file before it is downloaded.
struct Listing {
  Index size = 0;
  std::string hash;  ///< SHA-256 for a large file, Git's SHA-1 for a small one.
};

std::string hex_digits(std::span<const std::uint8_t> bytes) {
  std::string digits;
  for (const std::uint8_t byte : bytes) digits += text("{:02x}", byte);
  return digits;
}

bool matches(const Listing& listing, std::string_view contents) {
  if (std::ssize(contents) != listing.size) return false;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(contents.data());
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  if (listing.hash.size() == std::size_t{2} * SHA1_DIGEST_SIZE) {
    const std::string head = text("blob {}", contents.size());
    sha1_ctx state{};
    sha1_init(&state);
    sha1_update(&state, head.size() + 1, reinterpret_cast<const std::uint8_t*>(head.c_str()));
    sha1_update(&state, contents.size(), bytes);
    sha1_digest(&state, SHA1_DIGEST_SIZE, digest.data());
    return hex_digits(std::span(digest).first(SHA1_DIGEST_SIZE)) == listing.hash;
  }
  sha256_ctx state{};
  sha256_init(&state);
  sha256_update(&state, contents.size(), bytes);
  sha256_digest(&state, digest.size(), digest.data());
  return hex_digits(digest) == listing.hash;
}

std::optional<Listing> look_up(const Request& request) {
  Reply reply = send(request);
  if (reply.status == 404) return std::nullopt;
  if (reply.status == 401 || reply.status == 403) {
    fail("the hub refuses it (HTTP {}); check the name, and set HF_TOKEN if it is private or gated",
         reply.status);
  }
  if (!reply.failure.empty()) {
    fail("cannot reach {} ({}); check the network, or pass the path of a model's file instead",
         request.url, reply.status >= 400 ? text("HTTP {}", reply.status) : reply.failure);
  }
  // A large file redirects to storage, whose own tag is not the hash of its contents.
  const auto header = [&](const char* linked, const char* plain) {
    return reply.headers[reply.headers.contains(linked) ? linked : plain];
  };
  const std::string tag = header("x-linked-etag", "etag");
  const auto pieces = split(tag, "\"/");
  const std::string hash = pieces.empty() ? "" : lowercase(pieces.back());
  const bool is_hash = hash.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_hash || (hash.size() != 40 && hash.size() != 64)) {
    fail("{} comes with no checksum to verify it by; check HF_ENDPOINT and any proxy", request.url);
  }
  return Listing{parse_number<Index>(header("x-linked-size", "content-length")), hash};
}

/// Appends to `part` until it is as long as listed, for as long as each attempt gains something.
void download(Request request, const Listing& listing, const fs::path& part,
              const std::function<void(Index done)>& report) {
  std::ofstream out(part, std::ios::binary | std::ios::app);
  const auto require_space = [&] {
    if (!out) fail("cannot write {}; check the folder and the free space", part.string());
  };
  require_space();
  auto done = static_cast<Index>(fs::file_size(part));
  request.receive = [&](std::string_view piece) {
    out << piece << std::flush;
    require_space();
    done += std::ssize(piece);
    if (done > listing.size) fail("the server sends more than the {} bytes listed", listing.size);
    report(done);
  };
  for (bool may_restart = true; done < listing.size;) {
    request.first_byte = done;
    const Reply reply = send(request);
    if (done > request.first_byte) continue;
    const bool ignores_range = reply.status == 200 && done > 0;
    if (!ignores_range || !std::exchange(may_restart, false)) {
      fail("the download stopped at {} of {} bytes ({}); run the command again to resume it", done,
           listing.size, reply.failure);
    }
    fs::resize_file(part, done = 0);
  }
}

}  // namespace

void require_plain_path(std::string_view path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_.+/").find(c) != std::string_view::npos;
  };
  const std::string enclosed = text("/{}/", path);
  if (!std::ranges::all_of(path, is_plain) || enclosed.find("/.") != std::string::npos ||
      enclosed.find("//") != std::string::npos) {
    fail("'{}' is not a name on the hub; write hf:OWNER/REPO or hf:OWNER/REPO/FILE", path);
  }
}

Repository::Repository(std::string name, DownloadProgress progress)
    : name_(std::move(name)), progress_(std::move(progress)) {
  require_plain_path(name_);
  if (cache_folder().empty()) fail("there is no folder for downloads; set TERCEL_CACHE_DIR");
  folder_ = cache_folder() / "models" / name_;
}

std::optional<fs::path> Repository::fetch(const std::string& file) const {
  require_plain_path(file);
  fs::path target = folder_ / "files" / file;
  if (fs::exists(target)) return target;
  if (const auto offline = lowercase(environment("HF_HUB_OFFLINE"));
      offline == "1" || offline == "true") {
    fail("it is not in the cache, and HF_HUB_OFFLINE is set; unset that, or pass a model's file");
  }
  std::string_view endpoint = environment("HF_ENDPOINT");
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (endpoint.ends_with('/')) endpoint.remove_suffix(1);
  const Request request{text("{}/{}/resolve/main/{}", endpoint, name_, file),
                        std::string(environment("HF_TOKEN"))};
  const std::optional<Listing> listing = look_up(request);
  if (!listing) return std::nullopt;

  create_folder(target.parent_path());
  const FolderLock lock(target.parent_path());
  if (fs::exists(target)) return target;
  // Named after the hash, a part is never continued with another version of the file.
  const fs::path part = text("{}.{:.16}.part", target.string(), listing->hash);
  download(request, *listing, part, [&](Index done) {
    if (progress_) progress_(file, done, listing->size);
  });
  if (!matches(*listing, MappedFile::open(part)->chars())) {
    fs::remove(part);
    fail("{} arrived damaged (its checksum differs); run the command again", file);
  }
  fs::rename(part, target);
  return target;
}

Json Repository::fetch_json(const std::string& file) const {
  const auto path = fetch(file);
  if (!path) return {};
  return in_context(file, [&] { return Json::parse(MappedFile::open(*path)->chars()); });
}

}  // namespace tercel::hub
