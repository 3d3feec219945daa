#include "support/testing.h"

namespace mortise {
namespace {

TEST(AProgramInC, UsesAttributesLinksAndOldVersionsThroughTheHost) {
  const Outcome outcome = RunProgram({Built("tests/attributes_host")});
  EXPECT_EQ(std::tuple(outcome.status, outcome.err), std::tuple(0, ""));
  EXPECT_EQ(outcome.out,
            "old: mode=600 step=1\nd: mode=750\nlink: target=d/f\nrefused\n");
}

}  // namespace
}  // namespace mortise
