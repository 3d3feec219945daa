// What the cases about attributes share: values to give a store, and how to
// compare what it gives back.

#ifndef MORTISE_CONFORMANCE_SUITES_FS_ATTRIBUTES_H_
#define MORTISE_CONFORMANCE_SUITES_FS_ATTRIBUTES_H_

#include <span>

#include "suites/fs/store.h"

namespace mortise::conformance {

inline constexpr int64_t kSecondNs = 1'000'000'000;
inline constexpr ReadHints kWithAttributes{.attributes =
                                               MORTISE_FILE_ALL_ATTRIBUTES};

// An attribute that a caller can give to a store.
struct Attribute {
  const char* name;
  uint64_t bit;
  uint64_t capability;  // Of a store that keeps it.
};

std::span<const Attribute> GivenAttributes();

// One of two sets of values, 0 or 1, which differ in every attribute.
FileAttributes EveryAttribute(int which);

// Of those, the mode, time, properties and metadata, as far as the store keeps
// them. The owner is left out, since few callers have the right to give one.
FileAttributes SampleAttributes(const Store& store, int which);

// The same without the properties, since a directory has no content.
FileAttributes SampleForDirectory(const Store& store, int which);

// Skips a case that would compare two empty samples.
void SkipIfNothingIsKept(const Store& store);

// Skips the case if `status` says that the caller may not give a file away.
void SkipIfOwnerIsRefused(const absl::Status& status);

// Expects each attribute of `given` in `actual`, with the freedom that a store
// has: it may keep whole seconds, fold the names of metadata, and add a content
// type. `where` ends the phrase "the attributes ...", as "of the copy" does.
void ExpectAttributes(const FileAttributes& actual, const FileAttributes& given,
                      std::string_view where, std::optional<Rule> rule = {});

// Whether ExpectAttributes would pass.
bool HasAttributes(const FileAttributes& actual, const FileAttributes& given);

// Expects two answers of a store to be the same in every attribute. Native ones
// are compared by name only, since a value may change by itself, as the time of
// the last access does.
void ExpectSameAttributes(const FileAttributes& actual,
                          const FileAttributes& expected,
                          std::string_view where,
                          std::optional<Rule> rule = {});

// Expects a mode that allows nothing which `limit` does not.
void ExpectModeWithin(const FileAttributes& actual, uint32_t limit,
                      std::string_view where, std::optional<Rule> rule = {});

// The attributes that are present, for a report.
std::string Describe(const FileAttributes& attributes);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_FS_ATTRIBUTES_H_
