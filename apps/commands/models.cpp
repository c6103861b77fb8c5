#include "base/json.h"
#include "commands.h"
#include "hub/catalog.h"
#include "terminal.h"

namespace tercel::cli {

int models_command(CommandLine& line) {
  bool json = false;
  line.add_flag("--json", "Print a line of JSON for each", json);
  line.parse();
  for (const auto& [name, repository, command, summary] : hub::catalog) {
    const std::string source = text("hf:{}", repository);
    const Json entry{
        {"name", name}, {"command", command}, {"source", source}, {"summary", summary}};
    print(json ? to_line(entry) : text("{:<16}{:<10}{:<29}{}", name, command, source, summary));
  }
  return 0;
}

}  // namespace tercel::cli
