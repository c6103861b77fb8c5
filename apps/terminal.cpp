#include "terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/secrets.h"
#include "base/stopwatch.h"

namespace tercel::cli {
namespace {

std::mutex terminal_mutex;
bool bar_is_shown = false;
Stopwatch since_bar_was_drawn;

void erase_bar() {
  if (std::exchange(bar_is_shown, false)) std::fputs("\r\033[K", stderr);
}

bool write_line(std::FILE* stream, std::string_view lines) {
  std::string line;
  for (std::size_t start = 0; start <= lines.size();) {
    const std::size_t end = std::min(lines.find('\n', start), lines.size());
    line += printable(lines.substr(start, end - start)) + '\n';
    start = end + 1;
  }
  const std::lock_guard lock(terminal_mutex);
  erase_bar();
  return std::fputs(line.c_str(), stream) >= 0 && std::fflush(stream) == 0;
}

}  // namespace

void print(std::string_view line) {
  if (write_line(stdout, line)) return;
  fail("cannot write the results ({})", std::generic_category().message(errno));
}

void print_aside(std::string_view line) { write_line(stderr, line); }

void note(std::string_view line) { print_aside(text("tercel: {}", hide_secrets(line))); }

bool show_status(std::string_view line) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || line.size() >= size.ws_col) return false;
  const std::lock_guard lock(terminal_mutex);
  std::fputs(text("\r{}\033[K", printable(line)).c_str(), stderr);
  bar_is_shown = true;
  return true;
}

void show_progress(std::string_view task, std::size_t done, std::size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  const std::lock_guard lock(terminal_mutex);
  if (done >= total) {
    erase_bar();
  } else if (since_bar_was_drawn.seconds() > 0.1) {
    constexpr std::size_t width = 30;
    const std::string bar = text("\r{} [{:<{}}] {}%\033[K", task,
                                 std::string(done * width / total, '#'), width, done * 100 / total);
    std::fputs(bar.c_str(), stderr);
    bar_is_shown = true;
    since_bar_was_drawn = {};
  }
}

}  // namespace tercel::cli
