// The time of the last change, and above all its unit.

#include <sys/stat.h>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// How far a server's clock, or its idea of the time zone, may be from ours. Any
// wrong unit or epoch is off by decades.
constexpr absl::Duration kClockError = absl::Hours(7 * 24);

struct TimeUnit {
  const char* name;
  int64_t nanoseconds;
};

constexpr TimeUnit kWrongUnits[] = {{"seconds", 1'000'000'000},
                                    {"milliseconds", 1'000'000},
                                    {"microseconds", 1'000}};

absl::Time TimeIn(TimeUnit unit, int64_t count) {
  return absl::UnixEpoch() + count * absl::Nanoseconds(unit.nanoseconds);
}

bool AreClose(absl::Time a, absl::Time b) {
  return absl::AbsDuration(a - b) <= kClockError;
}

std::string DateOf(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", time, absl::UTCTimeZone());
}

// The unit in which the value is a date between 1980 and today, if there is
// one. In nanoseconds, such a value lies in the first weeks of 1970.
std::optional<TimeUnit> UnitThatFits(int64_t value) {
  const absl::Time earliest =
      absl::FromCivil(absl::CivilYear(1980), absl::UTCTimeZone());
  for (const TimeUnit unit : kWrongUnits) {
    const absl::Time time = TimeIn(unit, value);
    if (time >= earliest - kClockError && time <= absl::Now() + kClockError) {
      return unit;
    }
  }
  return std::nullopt;
}

std::string DescribeTime(int64_t value) {
  std::string text =
      Cat(value, ", which is ", DateOf(absl::FromUnixNanos(value)));
  if (const std::optional<TimeUnit> unit = UnitThatFits(value)) {
    text +=
        Cat("; in ", unit->name, " it would be ", DateOf(TimeIn(*unit, value)));
  }
  return text;
}

// Calls `check` with each time, other than 0, that the store gives for a name
// of the tree: from stat, from open_reader and in listings.
void ForEachTime(Store& store, const Tree& tree,
                 absl::FunctionRef<void(const std::string& name, int64_t time,
                                        const std::string& step)>
                     check) {
  const auto see = [&](const std::string& name, const FileInfo& info,
                       std::string_view source) {
    if (info.modified_ns == 0) return;
    check(name, info.modified_ns,
          Cat("modified_ns of ", Quote(name), " from ", source));
  };
  const auto list = [&](const std::string& directory, uint64_t flags) {
    for (const Entry& entry :
         Must(store.TryList(directory, flags),
              Cat("listing ", Quote(directory)), Rule::kListing)) {
      see(Cat(directory, directory.empty() ? "" : "/", entry.name), entry.info,
          flags ? "a recursive listing" : "a listing");
    }
  };
  for (const auto& [name, content] : tree) {
    see(name, store.Stat(name), "stat");
    if (content) see(name, store.OpenReader(name)->info(), "open_reader");
    if (!content && store.claims(MORTISE_FS_LIST)) list(name, 0);
  }
  if (store.claims(MORTISE_FS_LIST)) list("", 0);
  if (store.claims(MORTISE_FS_LIST_RECURSIVE)) list("", MORTISE_LIST_RECURSIVE);
}

std::optional<absl::Time> TimeOfLocalCopy(const Store& store,
                                          const std::string& name) {
  const std::string& directory = store.trial().options().expect;
  struct stat status {};
  if (directory.empty() ||
      stat(Cat(directory, "/", name).c_str(), &status) != 0) {
    return std::nullopt;
  }
  return absl::TimeFromTimespec(status.st_mtim);
}

// The age of these files is not known, so only a value that looks like a date
// in another unit is wrong. Even such a value may be honest: reproducible
// builds date their files a whole number of seconds after the epoch, and a
// machine with no clock starts there.
void TimesAreNanoseconds(Store& store) {
  const auto check = [&](const std::string& name, int64_t time,
                         const std::string& step) {
    const std::optional<TimeUnit> unit = UnitThatFits(time);
    if (!unit) return;
    const std::optional<absl::Time> local = TimeOfLocalCopy(store, name);
    if (local == absl::FromUnixNanos(time)) return;
    const bool confirmed = local && AreClose(*local, TimeIn(*unit, time));
    if (time % 1'000'000'000 == 0 && !confirmed) return;
    Fail(step, "nanoseconds since the Unix epoch, or 0", DescribeTime(time));
  };
  ForEachTime(store, store.Sample(), check);
}

void NewFilesAreRecent(Store& store) {
  const Tree tree = {{"file", "content"}, {"empty", ""}};
  store.Create(tree);
  const auto check = [&](const std::string&, int64_t time,
                         const std::string& step) {
    const absl::Time now = absl::Now();
    Expect(AreClose(absl::FromUnixNanos(time), now), step,
           Cat("about ", absl::ToUnixNanos(now), ", which is now, or 0"),
           DescribeTime(time));
  };
  ForEachTime(store, tree, check);
}

}  // namespace

void AddTimeCases(StoreSuite& suite) {
  suite.Add("content/modified-time", Rule::kModifiedTime, kNeedsSample,
            "No time from stat, open_reader or a listing is in seconds, "
            "milliseconds or microseconds.",
            TimesAreNanoseconds);
  suite.Add("write/modified-time", Rule::kModifiedTime, MORTISE_FS_WRITE,
            "The time of a new file is unknown, or within a week of now.",
            NewFilesAreRecent);
}

}  // namespace mortise::conformance
