#include "hub/transfer.h"

#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <thread>
#include <utility>

#include "base/mapped_file.h"
#include "base/secrets.h"
#include "base/strings.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t sha1_digits = 40;
constexpr std::size_t sha256_digits = 64;

std::string hex_digits(std::span<const std::uint8_t> bytes) {
  std::string digits;
  for (const std::uint8_t byte : bytes) digits += text("{:02x}", byte);
  return digits;
}

/// A server's words go into paths and URLs only if they are this.
bool is_hex(std::string_view digits, std::size_t count) {
  return digits.size() == count && digits.find_first_not_of("0123456789abcdef") == digits.npos;
}

bool is_busy(const Reply& reply) {
  return reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

/// How long a busy server asks to be left alone. The hub says `RateLimit: "resolvers";r=0;t=55`
/// when no requests remain for 55 seconds.
std::optional<unsigned> seconds_asked(const Reply& reply) {
  std::string digits = reply.header("retry-after");
  const std::string limits = reply.header("ratelimit");
  for (const std::string_view limit : split(limits, ",")) {
    const std::vector<std::string_view> parts = split(limit, ";");
    if (reply.status != 429 || std::ranges::count(parts, "r=0") == 0) continue;
    for (const std::string_view part : parts) {
      if (part.starts_with("t=")) digits = part.substr(2);
    }
  }
  unsigned seconds = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), seconds);
  return parsed.ec == std::errc() ? std::optional(seconds) : std::nullopt;
}

/// Asks a busy server again a few times, unless it wants to be left alone for long.
Reply send_patiently(const Request& request) {
  constexpr int retries = 3;
  constexpr unsigned longest_wait = 10;
  for (int attempt = 0;; ++attempt) {
    Reply reply = send(request);
    const unsigned seconds = seconds_asked(reply).value_or(1U << attempt);
    if (!is_busy(reply) || attempt == retries || seconds > longest_wait) return reply;
    std::this_thread::sleep_for(std::chrono::seconds(seconds));
  }
}

std::string cause_of(const Reply& reply) {
  if (reply.status < 400) return reply.failure;
  const std::string said = reply.header("x-error-message").substr(0, 200);
  return text("HTTP {}{}{}", reply.status, said.empty() ? "" : ": ", said);
}

[[noreturn]] void explain_failure(const Request& request, const Reply& reply) {
  const std::string code = reply.header("x-error-code");
  const std::string cause = cause_of(reply);
  if (code == "GatedRepo") {
    fail(
        "the repository is gated ({}); accept its terms on the hub, and run `hf auth login` or set "
        "HF_TOKEN",
        cause);
  }
  if (code == "RevisionNotFound") fail("the repository has no main branch ({})", cause);
  // Without a token, a repository that does not exist is a 401 too.
  if (code == "RepoNotFound" || reply.status == 401 || reply.status == 403) {
    fail(ErrorKind::not_found, "the hub refuses it ({}); check the name, and {}", cause,
         request.token.empty() ? "run `hf auth login` or set HF_TOKEN if it is private"
                               : "that HF_TOKEN, or the token of `hf auth login`, may read it");
  }
  if (is_busy(reply)) {
    const unsigned seconds = seconds_asked(reply).value_or(0);
    fail(ErrorKind::device, "the hub is busy or down ({}); try again later{}", cause,
         seconds > 0 ? text(", in {} s", seconds) : "");
  }
  fail(ErrorKind::device,
       "cannot reach {} ({}); check the network, or pass the path of a model's file instead",
       hide_secrets_of_address(request.url), cause);
}

}  // namespace

bool Listing::matches(const fs::path& file) const {
  const auto mapped = in_context(file.string(), [&] { return MappedFile::open(file); });
  const std::string_view contents = mapped->chars();
  if (std::ssize(contents) != size) return false;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(contents.data());
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  if (hash.size() == sha1_digits) {
    const std::string head = text("blob {}", contents.size());
    sha1_ctx state{};
    sha1_init(&state);
    sha1_update(&state, head.size() + 1, reinterpret_cast<const std::uint8_t*>(head.c_str()));
    sha1_update(&state, contents.size(), bytes);
    sha1_digest(&state, SHA1_DIGEST_SIZE, digest.data());
    return hex_digits(std::span(digest).first(SHA1_DIGEST_SIZE)) == hash;
  }
  sha256_ctx state{};
  sha256_init(&state);
  sha256_update(&state, contents.size(), bytes);
  sha256_digest(&state, digest.size(), digest.data());
  return hex_digits(digest) == hash;
}

std::optional<Listing> look_up(const Request& request) {
  const Reply reply = send_patiently(request);
  // A large file redirects to storage. The hub's word on it counts, whatever storage then says.
  const std::string linked_tag = reply.header("x-linked-etag");
  const std::string linked_size = reply.header("x-linked-size");
  if (!reply.failure.empty() && (linked_tag.empty() || linked_size.empty())) {
    const std::string code = reply.header("x-error-code");
    const bool is_absent = linked_tag.empty() && (code.empty() || code == "EntryNotFound");
    if (reply.status == 404 && is_absent) return std::nullopt;
    explain_failure(request, reply);
  }
  const std::string tag = linked_tag.empty() ? reply.header("etag") : linked_tag;
  const std::string size = linked_size.empty() ? reply.header("content-length") : linked_size;
  const auto pieces = split(tag, "\"/");
  const std::string hash = pieces.empty() ? "" : lowercase(pieces.back());
  if (size.empty() || (!is_hex(hash, sha1_digits) && !is_hex(hash, sha256_digits))) {
    fail("{} comes with no size and checksum to verify it by; check HF_ENDPOINT and any proxy",
         hide_secrets_of_address(request.url));
  }
  const std::string commit = reply.header("x-repo-commit");
  return Listing{parse_number<Index>(size), hash, is_hex(commit, sha1_digits) ? commit : ""};
}

void download(Request request, const Listing& listing, const fs::path& part,
              const std::function<void(Index done)>& report) {
  std::ofstream out(part, std::ios::binary | std::ios::app);
  const auto require_space = [&] {
    if (out) return;
    fail("cannot write {} ({}); it needs {} MB, so make room or set TERCEL_CACHE_DIR",
         part.string(), std::generic_category().message(errno), ceil_div(listing.size, 1000'000));
  };
  require_space();
  auto done = static_cast<Index>(fs::file_size(part));
  request.receive = [&](std::string_view piece) {
    if (std::ssize(piece) > listing.size - done) {
      fail("the server sends more than the {} bytes listed", listing.size);
    }
    out << piece << std::flush;
    require_space();
    report(done += std::ssize(piece));
  };
  for (bool may_restart = true; done < listing.size;) {
    request.first_byte = done;
    const Reply reply = send_patiently(request);
    if (done > request.first_byte) continue;
    const bool refuses_range = (reply.status == 200 || reply.status == 416) && done > 0;
    if (!refuses_range || !std::exchange(may_restart, false)) {
      fail("the download stopped at {} of {} bytes ({}); run the command again to resume it", done,
           listing.size, reply.failure.empty() ? "the server sends no more" : cause_of(reply));
    }
    fs::resize_file(part, done = 0);
  }
}

}  // namespace tercel::hub
