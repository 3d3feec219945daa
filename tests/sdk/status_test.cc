#include "support/testing.h"

namespace mortise {
namespace {

using namespace std::chrono_literals;

absl::Status Across(const Context& context,
                    absl::FunctionRef<absl::Status(const Context&)> callee) {
  return Invoke(context,
                [&](mortise_call* call) { return Serve(call, callee); });
}

TEST(Status, CrossesTheBoundaryWithEverythingKept) {
  for (mortise_code code = 1; code <= MORTISE_UNAUTHENTICATED; ++code) {
    absl::Status sent = WithRetryAfter(
        WithDetail(WithReason(Error(code, std::string("a\0b", 3)), 42), "key",
                   "value"),
        5s);
    sent.SetPayload("type.example.com/Foreign", absl::Cord("payload"));
    const absl::Status got =
        Across(kForever, [&](const Context&) { return sent; });
    EXPECT_EQ(got, sent);
    EXPECT_EQ(ReasonOf(WithPrefix(got, "outer")), 42);
    EXPECT_EQ(RetryAfterOf(got), 5s);
    EXPECT_EQ(DetailOf(got, "key"), "value");
  }
}

TEST(Status, AnExceptionBecomesInternal) {
  EXPECT_ERROR(Across(kForever,
                      [](const Context&) -> absl::Status {
                        throw std::logic_error("oh");
                      }),
               INTERNAL, "oh");
  EXPECT_ERROR(
      Across(kForever, [](const Context&) -> absl::Status { throw 1; }),
      INTERNAL, "unknown");
}

TEST(Status, TheReturnedCodeWins) {
  EXPECT_OK(Invoke(kForever, [](mortise_call* call) {
    return mortise_fail(call, MORTISE_OK, 1, "no");
  }));
  EXPECT_ERROR(Invoke(kForever, [](mortise_call*) { return 99; }), UNKNOWN,
               "99");
  EXPECT_ERROR(Invoke(kForever, [](mortise_call*) { return MORTISE_ABORTED; }),
               ABORTED, "no message");
}

TEST(Status, ErrnoGivesTheCodesOfTheContract) {
  EXPECT_ERROR(ErrorForErrno(ENOENT), NOT_FOUND);
  EXPECT_ERROR(ErrorForErrno(ENOSPC), RESOURCE_EXHAUSTED, "No space");
  EXPECT_ERROR(ErrorForErrno(EDQUOT), RESOURCE_EXHAUSTED);
  EXPECT_ERROR(ErrorForErrno(EROFS), PERMISSION_DENIED);
  EXPECT_ERROR(ErrorForErrno(ENAMETOOLONG), INVALID_ARGUMENT);
  EXPECT_ERROR(ErrorForErrno(0), UNKNOWN);
  EXPECT_EQ(ReasonOf(ErrorForErrno(ENOTEMPTY)), MORTISE_REASON_NOT_EMPTY);
}

TEST(Context, DeadlineAndCancellationReachTheCallee) {
  std::atomic<bool> cancelled = false;
  const Context outer = Context(&cancelled).WithTimeout(1h);
  EXPECT_ERROR(
      Across(outer,
             [&](const Context& inner) {
               EXPECT_EQ(inner.deadline(), outer.deadline());
               EXPECT_EQ(inner.WithTimeout(2h).deadline(), outer.deadline());
               EXPECT_ERROR(inner.WithTimeout(0s).Check(), DEADLINE_EXCEEDED);
               EXPECT_OK(inner.Check());
               cancelled = true;
               return inner.Check();
             }),
      CANCELLED);
  EXPECT_OK(kForever.WithTimeout(std::chrono::nanoseconds::max()).Check());
}

TEST(Text, PrintableKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(Printable("naïve 日本 🙂 \\"), "naïve 日本 🙂 \\");
  EXPECT_EQ(Printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");  // A C1 control.
  EXPECT_EQ(Printable("\xc0\xaf\xe6\x97"),
            "\\xc0\\xaf\\xe6\\x97");                        // Overlong; cut.
  EXPECT_EQ(Printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // A surrogate.
  EXPECT_LT(Quote(std::string(100'000, 'x')).size(), 500U);
}

}  // namespace
}  // namespace mortise
