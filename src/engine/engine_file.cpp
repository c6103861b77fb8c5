#include "engine/engine_file.h"

#include <array>
#include <bit>
#include <cstring>
#include <ostream>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"

namespace tercel {
namespace {

static_assert(std::endian::native == std::endian::little, "records are stored as they lie");

constexpr std::array<char, 8> magic{'\x89', 'T', 'E', 'R', 'C', 'E', 'L', '\n'};
constexpr std::uint64_t format_version = 1;
constexpr Index alignment = 64;

/// A run of bytes in the file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::array<char, 32> hash{};

  std::string checksum() const { return {hash.begin(), hash.end()}; }
};

struct Header {
  std::array<char, 8> signature = magic;
  std::uint64_t version = format_version;
  Extent model;
  Extent index;
};

/// The index is a series of these, each followed by its key.
struct IndexRecord {
  Extent entry;
  std::uint64_t key_size = 0;
};

using Bytes = std::span<const std::byte>;

/// Takes a record off the front of `bytes`, if they hold one.
template <class Record>
std::optional<Record> take(Bytes& bytes) {
  if (bytes.size() < sizeof(Record)) return std::nullopt;
  Record record;
  std::memcpy(&record, bytes.data(), sizeof(record));
  bytes = bytes.subspan(sizeof(record));
  return record;
}

std::optional<Header> header_of(const MappedFile& file) {
  Bytes bytes = file.bytes();
  return is_engine_file(file) ? take<Header>(bytes) : std::nullopt;
}

std::optional<Bytes> locate(const MappedFile& file, const Extent& extent) {
  const Bytes all = file.bytes();
  if (extent.offset % alignment != 0 || extent.offset > all.size()) return std::nullopt;
  if (extent.size > all.size() - extent.offset) return std::nullopt;
  return all.subspan(extent.offset, extent.size);
}

std::optional<Bytes> locate_intact(const MappedFile& file, const Extent& extent) {
  const auto bytes = locate(file, extent);
  return bytes && content_hash(*bytes) == extent.checksum() ? bytes : std::nullopt;
}

void put(std::ostream& out, Bytes bytes) {
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

template <class Record>
void put_record(std::ostream& out, const Record& record) {
  put(out, std::as_bytes(std::span(&record, 1)));
}

/// Has `write` add an aligned run of bytes and return their hash.
Extent append(std::ostream& out, const std::function<std::string()>& write) {
  const Index end = out.tellp();
  out << std::string(round_up(end, alignment) - end, '\0');
  Extent extent;
  extent.offset = out.tellp();
  write().copy(extent.hash.data(), extent.hash.size());
  extent.size = static_cast<std::uint64_t>(out.tellp()) - extent.offset;
  return extent;
}

/// Returns the extent of the index, which follows the entries.
Extent append_entries(std::ostream& out, const KernelCache::Entries& entries) {
  std::string index;
  for (const auto& [key, entry] : entries) {
    const auto write = [&, &stored = entry] {
      put(out, stored.bytes.bytes());
      // An entry that was never checked keeps its old checksum, so that damage stays visible.
      return stored.checksum.empty() ? content_hash(stored.bytes.bytes()) : stored.checksum;
    };
    const IndexRecord record{append(out, write), key.size()};
    index.append(reinterpret_cast<const char*>(&record), sizeof(record)).append(key);
  }
  return append(out, [&] { return write_hashed(out, [&](std::ostream& to) { to << index; }); });
}

}  // namespace

bool is_engine_file(const MappedFile& file) {
  return file.chars().starts_with(std::string_view(magic.data(), magic.size()));
}

Model read_engine_model(const std::shared_ptr<const MappedFile>& file) {
  const auto header = header_of(*file);
  if (header && header->version != format_version) {
    fail("it is an engine file of format {}, and this release reads format {}; upgrade tercel",
         header->version, format_version);
  }
  const auto bytes = header ? locate_intact(*file, header->model) : std::nullopt;
  if (!bytes) fail("the engine file is damaged or cut short; copy or build it again");
  return read_onnx(file, *bytes);
}

KernelCache::Entries read_engine_entries(const std::shared_ptr<const MappedFile>& file) {
  KernelCache::Entries entries;
  const auto header = header_of(*file);
  if (!header || header->version != format_version) return entries;
  Bytes index = locate_intact(*file, header->index).value_or(Bytes());
  while (const auto record = take<IndexRecord>(index)) {
    const auto bytes = locate(*file, record->entry);
    if (!bytes || record->key_size > index.size()) break;
    const std::string key(reinterpret_cast<const char*>(index.data()), record->key_size);
    index = index.subspan(key.size());
    entries[key] = {Tensor({DType::u8, {std::ssize(*bytes)}}, bytes->data(), file),
                    record->entry.checksum()};
  }
  return entries;
}

void write_engine_file(const std::filesystem::path& path, const Model* model,
                       const KernelCache::Entries& entries) {
  const auto write = [&](std::ostream& out) {
    Header header;
    put_record(out, header);
    if (model != nullptr) {
      const auto write_model = [&](std::ostream& to) { write_onnx(*model, to); };
      header.model = append(out, [&] { return write_hashed(out, write_model); });
    }
    header.index = append_entries(out, entries);
    out.seekp(0);
    put_record(out, header);
  };
  // Entries alone are not worth waiting for: damaged ones are noticed and made anew.
  write_atomically(path, write, model != nullptr);
}

}  // namespace tercel
