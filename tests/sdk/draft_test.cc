#include "mortise/sdk/draft.h"

#include "vague_store.h"

namespace mortise {
namespace {

class Drafts : public ::testing::Test {
 protected:
  std::unique_ptr<Draft> Filled(std::string_view content = "new") {
    auto draft = std::make_unique<Draft>(store_, target_);
    Put(draft->path(), content);
    return draft;
  }

  static absl::Status Lost() { return absl::UnavailableError("no reply"); }

  VagueStore store_;
  const std::string target_ = store_ / "file";
};

TEST_F(Drafts, ReplaceTheirTargetOrLeaveNothing) {
  Put(target_, "old");
  Filled();
  EXPECT_THAT(Names(store_.folder()), ElementsAre("file"));
  EXPECT_EQ(Get(target_), "old");
  EXPECT_OK(Filled()->Publish({}, 3, 0));
  EXPECT_THAT(Names(store_.folder()), ElementsAre("file"));
  EXPECT_EQ(Get(target_), "new");
}

TEST_F(Drafts, ServeTheLongestName) {
  const std::string path = store_ / std::string(255, 'n');
  Draft draft(store_, path);
  Put(draft.path(), "new");
  EXPECT_OK(draft.Publish({}, 3, 0));
  EXPECT_EQ(Get(path), "new");
}

TEST_F(Drafts, HaveOneWinnerWhenTheyMustNotReplace) {
  const auto first = Filled("one");
  const auto second = Filled("two");
  EXPECT_OK(first->Publish({}, 3, MORTISE_NO_REPLACE));
  EXPECT_FALSE(second->Publish({}, 3, MORTISE_NO_REPLACE).ok());
  EXPECT_EQ(Get(target_), "one");
}

TEST_F(Drafts, ArePublishedOnceWhetherTheRequestOrTheReplyIsLost) {
  for (const uint64_t flags : {0, int{MORTISE_NO_REPLACE}}) {
    for (const bool arrives : {false, true}) {
      store_.next_rename = [&](VagueStore::Call rename) {
        if (arrives) Must(rename());
        return Lost();
      };
      EXPECT_OK(Filled()->Publish({}, 3, flags));
      EXPECT_THAT(Names(store_.folder()), ElementsAre("file"));
      EXPECT_EQ(Get(target_), "new");
      Must(store_.RemoveFile({}, target_));
    }
  }
}

TEST_F(Drafts, DoNotTakeAnotherWritersFileForTheirOwn) {
  for (const char* other : {"another's", "two"}) {
    store_.next_rename = [&](VagueStore::Call) {
      Put(target_, other);
      return Lost();
    };
    const absl::Status status = Filled()->Publish({}, 3, MORTISE_NO_REPLACE);
    EXPECT_FALSE(status.ok());
    // A file of the same size might be the draft, linked but not yet unlinked.
    EXPECT_EQ(ReasonOf(status) == MORTISE_REASON_OUTCOME_UNKNOWN,
              other == std::string("two"));
    EXPECT_THAT(Names(store_.folder()), ElementsAre("file"));
  }
}

TEST_F(Drafts, SayWhenTheOutcomeIsUnknown) {
  const auto removed = Filled();
  store_.next_rename = [&](VagueStore::Call) {
    Must(store_.RemoveFile({}, removed->path()));
    return Lost();
  };
  EXPECT_EQ(ReasonOf(removed->Publish({}, 3, 0)),
            MORTISE_REASON_OUTCOME_UNKNOWN);

  std::atomic<bool> cancelled = false;
  store_.next_rename = [&](VagueStore::Call) {
    cancelled = true;
    return absl::CancelledError("cancelled");
  };
  const absl::Status stopped = Filled()->Publish(Context(&cancelled), 3, 0);
  EXPECT_ERROR(stopped, CANCELLED);
  EXPECT_EQ(ReasonOf(stopped), MORTISE_REASON_OUTCOME_UNKNOWN);

  store_.next_rename = [&](VagueStore::Call) { return store_.outage = Lost(); };
  EXPECT_EQ(ReasonOf(Filled()->Publish({}, 3, 0)),
            MORTISE_REASON_OUTCOME_UNKNOWN);
}

TEST_F(Drafts, OutliveAChildThatReleasesThem) {
  auto draft = Filled();
  EXPECT_TRUE(InChild([&] { draft.reset(); }));
  EXPECT_OK(draft->Publish({}, 3, 0));
}

TEST_F(Drafts, AreHiddenEvenWhenTheyFillABatch) {
  std::vector<std::unique_ptr<Draft>> drafts(1100);
  for (auto& draft : drafts) draft = Filled("");
  Put(store_ / ".mortise-draft-notes", "");
  const auto cursor = HideDrafts(Must(store_.OpenCursor({}, store_ / "", 0)));
  EXPECT_THAT(NamesOf(Must(cursor->Next({}))),
              ElementsAre(".mortise-draft-notes"));
  EXPECT_THAT(Must(cursor->Next({})), IsEmpty());
  EXPECT_ERROR(RefuseDraftName(drafts[0]->path()), INVALID_ARGUMENT);
  EXPECT_OK(RefuseDraftName(store_ / ".mortise-draft-notes"));
}

TEST_F(Drafts, AreClearedOnlyFromADirectoryThatHasNothingElse) {
  const auto draft = Filled();
  Put(target_, "old");
  EXPECT_FALSE(Must(RemoveLoneDrafts({}, store_, store_.folder())));
  EXPECT_EQ(Names(store_.folder()).size(), 2);
  Must(store_.RemoveFile({}, target_));
  EXPECT_TRUE(Must(RemoveLoneDrafts({}, store_, store_.folder())));
  EXPECT_THAT(Names(store_.folder()), IsEmpty());
  EXPECT_ERROR(draft->Publish({}, 3, 0), NOT_FOUND);
}

}  // namespace
}  // namespace mortise
