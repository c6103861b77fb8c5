#include "base/error.h"

#include <cerrno>
#include <new>
#include <system_error>

namespace tercel {

void throw_error(std::string_view message, ErrorKind kind) {
  throw Error(printable(message), kind);
}

ErrorKind kind_of(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return ours->kind();
  if (const auto* system = dynamic_cast<const std::system_error*>(&error)) {
    return kind_of_errno(system->code().value());
  }
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return is_memory ? ErrorKind::out_of_memory : ErrorKind::internal;
}

ErrorKind kind_of_errno(int cause) {
  switch (cause) {
    case ENOENT:
    case ENOTDIR: return ErrorKind::not_found;
    case ENOMEM: return ErrorKind::out_of_memory;
    case EDQUOT:
    case EIO:
    case ENOSPC: return ErrorKind::device;
    default: return ErrorKind::bad_input;
  }
}

}  // namespace tercel
