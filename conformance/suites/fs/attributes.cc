#include "suites/fs/attributes.h"

#include <cassert>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/capabilities.h"

namespace mortise::conformance {
namespace {

using Pairs = FileAttributes::Pairs;

constexpr Attribute kGivenAttributes[] = {
    {"mode", MORTISE_FILE_MODE, MORTISE_FS_KEEPS_MODE},
    {"initial-mode", MORTISE_FILE_INITIAL_MODE, MORTISE_FS_KEEPS_MODE},
    {"time", MORTISE_FILE_TIME, MORTISE_FS_KEEPS_TIME},
    {"owner", MORTISE_FILE_OWNER, MORTISE_FS_KEEPS_OWNER},
    {"properties", MORTISE_FILE_PROPERTIES, MORTISE_FS_KEEPS_PROPERTIES},
    {"metadata", MORTISE_FILE_METADATA, MORTISE_FS_KEEPS_METADATA},
    {"checksums", MORTISE_FILE_CHECKSUMS, MORTISE_FS_KEEPS_CHECKSUMS},
};

std::string DescribePairs(const Pairs& pairs) {
  const auto add = [](std::string* text, const auto& pair) {
    *text += Cat(DescribeBytes(pair.first), ": ", DescribeBytes(pair.second));
  };
  return Cat("{", absl::StrJoin(pairs, ", ", add), "}");
}

bool HasMetadata(const Pairs& actual, const Pairs& given) {
  if (actual == given) return true;
  Pairs folded;
  for (const auto& [name, value] : given) {
    folded[absl::AsciiStrToLower(name)] = value;
  }
  // Where two names fold to one, a pair has been lost.
  return actual == folded && folded.size() == given.size();
}

// Changes what a store gave into what it was given, wherever the store has the
// freedom to differ in that way.
FileAttributes WithoutFreedoms(const FileAttributes& actual,
                               const FileAttributes& given) {
  FileAttributes plain = actual.Only(given.present());
  if (plain.modified_ns && given.modified_ns &&
      *plain.modified_ns > *given.modified_ns - kSecondNs &&
      *plain.modified_ns < *given.modified_ns + kSecondNs) {
    plain.modified_ns = given.modified_ns;
  }
  if (given.properties) {
    Pairs properties = actual.properties.value_or(Pairs());
    if (!given.properties->contains("content-type")) {
      properties.erase("content-type");
    }
    plain.properties = std::move(properties);
  }
  if (given.metadata &&
      HasMetadata(actual.metadata.value_or(Pairs()), *given.metadata)) {
    plain.metadata = given.metadata;
  }
  return plain;
}

FileAttributes Comparable(FileAttributes attributes) {
  if (!attributes.native) return attributes;
  for (auto& pair : *attributes.native) pair.second.clear();
  return attributes;
}

}  // namespace

std::span<const Attribute> GivenAttributes() { return kGivenAttributes; }

// No umask gives either mode, and both suit a directory as well as a file.
FileAttributes EveryAttribute(int which) {
  assert(which == 0 || which == 1);
  if (which == 0) {
    return {.mode = 0710,
            .initial_mode = 0710,
            .modified_ns = 1'234'567'890'123'456'789,
            .owner = {{12345, 23456}},
            .properties = {{{"content-type", "text/x-first"},
                            {"content-encoding", "br"},
                            {"content-language", "de"},
                            {"content-disposition", "attachment"},
                            {"cache-control", "max-age=60"}}},
            .metadata = {{{"Colour", "Deep Red"}, {"first", "1"}}},
            .checksums = {{{"crc32", "cbf43926"}}}};
  }
  return {.mode = 0704,
          .initial_mode = 0704,
          .modified_ns = 1'600'000'000 * kSecondNs,
          .owner = {{34567, 45678}},
          .properties = {{{"content-type", "text/x-second"},
                          {"content-language", "fr"}}},
          .metadata = {{{"colour", "blue"}, {"second", "2"}}},
          .checksums = {{{"crc32", "00000000"}}}};
}

FileAttributes SampleAttributes(const Store& store, int which) {
  return EveryAttribute(which).Only(AttributesKeptBy(store.capabilities()) &
                                    (MORTISE_FILE_MODE | MORTISE_FILE_TIME |
                                     MORTISE_FILE_PROPERTIES |
                                     MORTISE_FILE_METADATA));
}

FileAttributes SampleForDirectory(const Store& store, int which) {
  return SampleAttributes(store, which)
      .Only(~uint64_t{MORTISE_FILE_PROPERTIES});
}

void SkipIfNothingIsKept(const Store& store) {
  if (!SampleAttributes(store, 0).present()) {
    Skip("keeps no mode, time, properties or metadata");
  }
}

// In a user namespace, an id that is not mapped is an invalid argument.
void SkipIfOwnerIsRefused(const absl::Status& status) {
  if (absl::IsPermissionDenied(status) || absl::IsInvalidArgument(status)) {
    Skip("has no right to change an owner");
  }
}

bool HasAttributes(const FileAttributes& actual, const FileAttributes& given) {
  return WithoutFreedoms(actual, given) == given;
}

void ExpectAttributes(const FileAttributes& actual, const FileAttributes& given,
                      std::string_view where, std::optional<Rule> rule) {
  ExpectSameAttributes(WithoutFreedoms(actual, given), given, where, rule);
}

void ExpectSameAttributes(const FileAttributes& actual,
                          const FileAttributes& expected,
                          std::string_view where, std::optional<Rule> rule) {
  uint64_t differing = 0;
  for (uint64_t bit = 1; bit <= MORTISE_FILE_ALL_ATTRIBUTES; bit <<= 1) {
    if (Comparable(actual.Only(bit)) != Comparable(expected.Only(bit)))
      differing |= bit;
  }
  if (differing) {
    Fail(Cat("the attributes ", where), Describe(expected.Only(differing)),
         Describe(actual.Only(differing)), rule);
  }
}

void ExpectModeWithin(const FileAttributes& actual, uint32_t limit,
                      std::string_view where, std::optional<Rule> rule) {
  // A new directory may inherit the setgid bit, which opens it to nobody.
  constexpr uint32_t kPermissions = 0777;
  Expect(actual.mode && (*actual.mode & kPermissions & ~limit) == 0,
         Cat("the mode ", where), absl::StrFormat("mode %#o, or less", limit),
         Describe(actual.Only(MORTISE_FILE_MODE)), rule);
}

std::string Describe(const FileAttributes& attributes) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const auto& value, auto describe) {
    if (value) parts.push_back(Cat(name, " ", describe(*value)));
  };
  const auto octal = [](uint32_t mode) { return absl::StrFormat("%#o", mode); };
  add("mode", attributes.mode, octal);
  add("initial mode", attributes.initial_mode, octal);
  add("time", attributes.modified_ns,
      [](int64_t ns) { return Cat(ns, " ns"); });
  add("owner", attributes.owner, [](FileAttributes::Owner owner) {
    return Cat(owner.user_id, ":", owner.group_id);
  });
  add("properties", attributes.properties, DescribePairs);
  add("metadata", attributes.metadata, DescribePairs);
  add("checksums", attributes.checksums, DescribePairs);
  add("native", attributes.native, DescribePairs);
  add("link target", attributes.link_target, DescribeBytes);
  add("version id", attributes.version_id, DescribeBytes);
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

}  // namespace mortise::conformance
