#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/text.h"
#include "ops/onnx/table.h"

namespace tercel::test {
namespace {

/// The table is the end of the page, from this heading on.
const std::string table_heading = "| Operator | Fast on the CPU and on the GPU |\n| --- | --- |\n";

TEST(Manual, ListsEveryOperator) {
  std::ostringstream contents;
  if (!(contents << std::ifstream(TERCEL_OPERATORS_PAGE).rdbuf())) GTEST_SKIP() << "no checkout";
  const std::string page = contents.str();

  std::string current = page.substr(0, page.find(table_heading)) + table_heading;
  for (const onnx::Definition& op : onnx::definitions()) {
    current += text("| {} | {} |\n", op.name, op.fast.empty() ? "no" : op.fast);
  }
  if (std::getenv("TERCEL_WRITE_DOCS") != nullptr) {
    std::ofstream(TERCEL_OPERATORS_PAGE) << current;
  } else {
    EXPECT_EQ(page, current) << "run this test with TERCEL_WRITE_DOCS=1 to update the page";
  }
}

}  // namespace
}  // namespace tercel::test
