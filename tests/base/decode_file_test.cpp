#include "base/decode_file.h"

#include "support/scratch_folder.h"

namespace tercel::test {
namespace {

using DecodeFile = InScratchFolder;

TEST_F(DecodeFile, AFileThatIsCutShortMeanwhileIsTheError) {
  const std::filesystem::path path = folder / "large";
  for (const bool minds_zeros : {false, true}) {
    write("large", "start");
    resize_file(path, MappedFile::largest_copied + 1);
    EXPECT_EQ(decode_file(path, [](const MappedFile& file) { return file.chars().front(); }), 's');
    try {
      decode_file(path, [&](const MappedFile& file) {
        resize_file(path, 1);
        if (minds_zeros && file.chars().back() == '\0') fail("it is damaged");
        return file.chars().back();
      });
      ADD_FAILURE() << "it was decoded";
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find("was written to"), std::string_view::npos);
    }
  }
}

}  // namespace
}  // namespace tercel::test
