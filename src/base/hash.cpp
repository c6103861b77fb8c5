#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <ostream>

#include "base/text.h"

namespace tercel {
namespace {

std::string hexadecimal(XXH128_hash_t hash) {
  return text("{:016x}{:016x}", hash.high64, hash.low64);
}

/// Hashes bytes on their way to another stream, which records any failure.
class HashingBuffer final : public std::streambuf {
 public:
  explicit HashingBuffer(std::ostream& out) : out_(out) { XXH3_128bits_reset(&state_); }
  std::string hash() const { return hexadecimal(XXH3_128bits_digest(&state_)); }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    XXH3_128bits_update(&state_, bytes, count);
    out_.write(bytes, count);
    return count;
  }

  int_type overflow(int_type code) override {
    const char byte = traits_type::to_char_type(code);
    xsputn(&byte, 1);
    return traits_type::not_eof(code);
  }

  XXH3_state_t state_{};
  std::ostream& out_;
};

}  // namespace

std::string content_hash(std::span<const std::byte> bytes) {
  return hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string write_hashed(std::ostream& out, const std::function<void(std::ostream&)>& write) {
  HashingBuffer buffer(out);
  std::ostream hashed(&buffer);
  write(hashed);
  return buffer.hash();
}

}  // namespace tercel
