#include "base/disk_cache.h"

#include <filesystem>

#include "support/sandbox.h"
#include "support/testing.h"

namespace mortise {
namespace {

TEST(DiskCache, DropsWhatWasUsedLongestAgoAndNothingOfTheUsers) {
  const TempDir folder;
  Put(folder / "weights.bin", std::string(5000, 'w'));
  const DiskCache cache(folder.path(), 2500);
  Must(cache.Store("a", std::string(1000, 'a')));
  Must(cache.Store("b", std::string(1000, 'b')));
  for (const std::string& name : Names(folder.path())) {
    std::filesystem::last_write_time(
        folder / name, std::filesystem::last_write_time(folder / name) -
                           std::chrono::hours(1));
  }
  EXPECT_EQ(Must(cache.Load("a")), std::string(1000, 'a'));
  Must(cache.Store("c", std::string(1000, 'c')));
  EXPECT_ERROR(cache.Load("b"), NOT_FOUND);
  EXPECT_OK(cache.Load("a"));
  EXPECT_ERROR(cache.Store("d", std::string(3000, 'd')), RESOURCE_EXHAUSTED,
               "3000 bytes");
  EXPECT_OK(cache.Load("c"));
  EXPECT_EQ(Get(folder / "weights.bin").size(), 5000);
}

}  // namespace
}  // namespace mortise
