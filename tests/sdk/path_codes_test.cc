#include "mortise/sdk/path_codes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vague_store.h"

namespace mortise {
namespace {

class PathCodes : public ::testing::Test {
 protected:
  PathCodes() {
    Put(store_ / "file", "x");
    Put(store_ / "full/inner/file", "x");
    Must(store_.exact().MakeDirectory({}, store_ / "empty"));
    for (const auto& [name, target] :
         {std::pair("to-file", "file"), std::pair("to-full", "full"),
          std::pair("dangling", "absent"), std::pair("loop", "loop"),
          std::pair("through-file", "file/below")}) {
      Must(store_.exact().MakeLink({}, store_ / name, target, {}, 0));
    }
  }

  static std::pair<mortise_code, int32_t> Gist(const absl::Status& status) {
    return {CodeOf(status), ReasonOf(status)};
  }

  VagueStore store_;
};

TEST_F(PathCodes, RestoreWhatTheKernelSaid) {
  using enum PathUse;
  // Each of these is given only paths on which it fails or changes nothing.
  const std::pair<PathUse, int (*)(const char*)> calls[] = {
      {kFind, [](const char* path) { return access(path, F_OK); }},
      {kFindItself,
       [](const char* path) {
         return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
       }},
      {kList,
       [](const char* path) {
         const int opened = open(path, O_RDONLY | O_DIRECTORY);
         return opened < 0 ? opened : close(opened);
       }},
      {kWrite, [](const char* path) { return truncate(path, 1); }},
      {kRemoveDirectory, [](const char* path) { return rmdir(path); }}};
  int failures = 0;
  for (const auto& [use, call] : calls) {
    for (const char* name :
         {"file", "file/", "file/a", "file/a/b", "full", "full/", "absent/a",
          "to-file/a", "to-full", "to-full/inner/file/a", "to-full/absent/a",
          "dangling/a", "loop", "loop/a/b", "through-file", "through-file/a"}) {
      const std::string path = store_ / name;
      if (call(path.c_str()) == 0) continue;
      const absl::Status exact = ErrorForErrno(errno);
      EXPECT_EQ(Gist(ExplainPathError({}, store_, use, path,
                                      VagueStore::Blur(exact))),
                Gist(exact))
          << name << ", use " << static_cast<int>(use);
      ++failures;
    }
  }
  EXPECT_GT(failures, 50);
}

TEST_F(PathCodes, SayWhatIsInTheWay) {
  const auto explain = [&](PathUse use, const char* name) {
    return ExplainPathError({}, store_, use, store_ / name,
                            absl::UnknownError("failure"));
  };
  using enum PathUse;
  EXPECT_ERROR(explain(kCreateOnly, "dangling"), ALREADY_EXISTS);
  EXPECT_ERROR(explain(kMakeDirectory, "empty"), ALREADY_EXISTS);
  EXPECT_ERROR(explain(kMakeDirectory, "file"), FAILED_PRECONDITION, "not a");
  EXPECT_ERROR(explain(kRead, "to-full"), FAILED_PRECONDITION, "is a");
  EXPECT_ERROR(explain(kRemoveFile, "empty"), FAILED_PRECONDITION, "is a");
  EXPECT_ERROR(explain(kRemoveFile, "absent"), NOT_FOUND);
  // Nothing about these paths explains a failure.
  EXPECT_ERROR(explain(kWrite, "absent"), UNKNOWN, "failure");
  EXPECT_ERROR(explain(kRemoveFile, "to-full"), UNKNOWN, "failure");
  EXPECT_ERROR(explain(kRemoveDirectory, "empty"), UNKNOWN, "failure");
}

TEST_F(PathCodes, ExplainARenameAsTheDiskDoes) {
  for (const auto& [from, to] :
       {std::pair("absent", "new"), std::pair("file/a", "new"),
        std::pair("file", "absent/new"), std::pair("file", "to-file/new"),
        std::pair("file", "empty"), std::pair("empty", "file"),
        std::pair("empty", "full"), std::pair("full", "full/inner/new")}) {
    const absl::Status exact =
        store_.exact().Rename({}, store_ / from, store_ / to, 0);
    EXPECT_EQ(Gist(ExplainRenameError({}, store_, store_ / from, store_ / to, 0,
                                      absl::UnknownError("failure"))),
              Gist(exact))
        << from << " to " << to;
  }
  EXPECT_ERROR(
      ExplainRenameError({}, store_, store_ / "file", store_ / "dangling",
                         MORTISE_NO_REPLACE, absl::UnknownError("failure")),
      ALREADY_EXISTS);
}

TEST_F(PathCodes, NeverInventAnAbsence) {
  const std::string path = store_ / "absent";
  EXPECT_ERROR(ExplainPathError({}, store_, PathUse::kRead, path,
                                absl::PermissionDeniedError("no")),
               PERMISSION_DENIED);
  store_.outage = absl::UnavailableError("down");
  EXPECT_ERROR(ExplainPathError({}, store_, PathUse::kRead, path,
                                absl::NotFoundError("no such file")),
               UNAVAILABLE);
}

TEST_F(PathCodes, LookNoMoreThanTheyMust) {
  const std::string path = store_ / "absent";
  for (const absl::Status& clear :
       {absl::OkStatus(), absl::UnavailableError("down"),
        ErrorForReason(MORTISE_REASON_OUTCOME_UNKNOWN)}) {
    EXPECT_EQ(ExplainPathError({}, store_, PathUse::kRead, path, clear), clear);
  }
  EXPECT_EQ(store_.looks, 0);
  EXPECT_ERROR(ExplainPathError({}, store_, PathUse::kFindItself, path,
                                absl::NotFoundError("no such file")),
               NOT_FOUND);
  EXPECT_EQ(store_.looks, 1);
}

}  // namespace
}  // namespace mortise
