#include "commands.h"
#include "terminal.h"

namespace tercel::cli {

int completion_command(CommandLine& line) {
  constexpr const char* script =
#include "completion.bash.inc"
      ;
  line.parse();
  print(std::string(trim(script)));
  return 0;
}

}  // namespace tercel::cli
