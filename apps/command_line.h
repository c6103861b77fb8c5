#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_guard.h"
#include "base/strings.h"

namespace tercel::cli {

/// Wrong usage, for which the exit status is 2.
struct UsageError : Error {
  using Error::Error;
};

/// Ends a command whose help has been printed.
struct HelpShown : std::exception {};

/// One command's arguments: declare them, then parse. CLI11 does the work, in one file, since it
/// is slow to compile. Names are written as it writes them: "-o,--output", or "MODEL" for a
/// positional argument, which is required unless it is `optional`.
class CommandLine {
 public:
  /// Takes one value, and may fail with an Error, which becomes a UsageError unless the value is a
  /// FILE.
  using Reader = std::function<void(const std::string& value)>;

  struct Option {
    std::string names;
    std::string value;  ///< What the help calls the value: "FILE".
    std::string help;
    bool required = false;
    bool repeated = false;
    bool optional = false;
  };

  CommandLine(const std::string& command, const std::string& summary,
              std::vector<std::string> arguments);
  ~CommandLine();

  /// The words still to be parsed, for commands that imitate another tool's spelling.
  std::vector<std::string>& arguments() { return arguments_; }

  void add(const Option& option, Reader read);
  void add(const Option& option, std::string& target);
  void add(Option option, std::vector<std::string>& target);
  void add_flag(const std::string& names, const std::string& help, bool& target);

  /// `target` is a T, or an optional one.
  template <class T>
  void add_number(const Option& option, auto& target, T least, T most) {
    add(option, [&target, least, most](const std::string& value) {
      target = number_between(value, least, most);
    });
  }

  /// For a `target` that counts in smaller units than users do: `scale` of them to one.
  template <class T>
  void add_scaled(const Option& option, T& target, double least, double most, double scale) {
    add(option, [=, &target](const std::string& value) {
      target = T(std::llround(number_between(value, least, most) * scale));
    });
  }

  /// For a file to write, which `parse` hands to the guard. Also does `add_overwrite`.
  void add_output(const Option& option, std::string& target);

  /// Declares --overwrite, unless that has been done.
  void add_overwrite();

  /// Options that are added after this call are read as they come on the line, each time.
  void read_next_in_order() { reads_in_order_ = true; }

  void parse();

  /// It hears by itself of what the command's thread reads. Tell it the rest before any work.
  FileGuard& guard() { return guard_; }

 private:
  template <class T>
  static T number_between(const std::string& value, T least, T most) {
    const T number = parse_number<T>(value);
    if (number < least || number > most) fail("{} is not from {} to {}", value, least, most);
    return number;
  }

  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::vector<std::string> arguments_;
  bool reads_in_order_ = false;
  FileGuard guard_;
  std::vector<const std::string*> outputs_;
};

/// "NAME=VALUE" in its two parts, the name being empty if there is no "=".
std::pair<std::string, std::string> split_assignment(const std::string& assignment);

}  // namespace tercel::cli
