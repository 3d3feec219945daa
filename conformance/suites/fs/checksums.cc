// [checksums]: the digests that a store gives, and those that it is given.

#include <zlib.h>

#include "absl/strings/str_format.h"
#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

using Digests = FileAttributes::Pairs;

constexpr std::string_view kDigits = "123456789";

// Content whose digests are known, so that the suite needs no hash functions.
struct KnownContent {
  std::string bytes;
  Digests digests;
};

KnownContent SmallContent() {
  return {Cat(kDigits),
          {{"md5", "25f9e794323b453885f5181f1b624d0b"},
           {"sha256",
            "15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225"},
           {"crc32", "cbf43926"},
           {"crc32c", "e3069283"}}};
}

KnownContent EmptyContent() {
  return {"",
          {{"md5", "d41d8cd98f00b204e9800998ecf8427e"},
           {"sha256",
            "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
           {"crc32", "00000000"},
           {"crc32c", "00000000"}}};
}

// It has 18 MB, which an object store uploads in several parts.
KnownContent ContentOfManyParts() {
  KnownContent content{
      "",
      {{"md5", "680e602ef74acc9e7028e11d009af6cf"},
       {"sha256",
        "b99f0dfd8a3589b3fbe42541f58a53263e150787e1d6fc7a9eb06d5b00d69447"},
       {"crc32", "5888bc94"},
       {"crc32c", "bc58252a"}}};
  for (int i = 0; i < 2'000'000; ++i) content.bytes += kDigits;
  return content;
}

// Checks the checksums that the file has, and gives their number.
size_t ExpectDigests(Store& store, const Digests& known,
                     std::string_view when) {
  const Digests actual = store.Attributes("file").checksums.value_or(Digests());
  for (const auto& [algorithm, digest] : actual) {
    const std::string step = Cat("the checksum ", Quote(algorithm), " ", when);
    const auto found = known.find(algorithm);
    Expect(found != known.end(), step, "md5, sha256, crc32 or crc32c",
           "another name");
    Expect(digest == found->second, step, found->second, Quote(digest));
  }
  return actual.size();
}

// Of arbitrary content, only the CRC-32 can be worked out here.
void DigestsOfSample(Store& store) {
  const Digests model = SmallContent().digests;
  size_t checked = 0;
  for (const auto& [name, content] : store.Sample()) {
    if (!content) continue;
    for (const auto& [algorithm, digest] :
         store.Attributes(name).checksums.value_or(Digests())) {
      const std::string step =
          Cat("the checksum ", Quote(algorithm), " of ", Quote(name));
      const auto found = model.find(algorithm);
      Expect(found != model.end() && digest.size() == found->second.size() &&
                 digest.find_first_not_of("0123456789abcdef") == digest.npos,
             step, "md5, sha256, crc32 or crc32c, in lower-case hex",
             Quote(digest));
      ++checked;
      if (algorithm != "crc32") continue;
      const auto* bytes = reinterpret_cast<const Bytef*>(content->data());
      ExpectBytes(digest,
                  absl::StrFormat("%08x", crc32_z(0, bytes, content->size())),
                  step);
    }
  }
  if (checked == 0) Skip("its files have no checksums");
}

void DigestsFollowContent(Store& store) {
  const Digests small = SmallContent().digests;
  store.Write("file", "");
  size_t checked =
      ExpectDigests(store, EmptyContent().digests, "of an empty file");
  store.Write("file", kDigits);
  checked += ExpectDigests(store, small, "of a replaced file");
  if (store.claims(MORTISE_FS_SET_ATTRIBUTES)) {
    store.SetAttributes("file", SampleAttributes(store, 0));
    checked += ExpectDigests(store, small, "after set_attributes");
  }
  if (store.claims(MORTISE_FS_APPEND)) {
    store.Write("file", kDigits.substr(0, 4));
    store.Write("file", kDigits.substr(4), {MORTISE_WRITE_APPEND});
    checked += ExpectDigests(store, small, "after an append");
  }
  if (checked == 0) Skip("its files have no checksums");
}

// Writes the content with a wrong digest and then with the right one. Gives
// false if the store cannot check that algorithm.
bool ExpectVerified(Store& store, const KnownContent& content,
                    const std::string& algorithm) {
  const auto write_with = [&](const std::string& digest) {
    const FileAttributes given{.checksums = {{{algorithm, digest}}}};
    return store.TryWrite("file", content.bytes, {.attributes = given})
        .status();
  };
  const std::string right = content.digests.at(algorithm);
  std::string wrong = right;
  wrong.back() = wrong.back() == '0' ? '1' : '0';

  store.Write("file", "old");
  const absl::Status refused = write_with(wrong);
  const std::string step =
      Cat("writing ", content.bytes.size(), " bytes with a wrong ", algorithm);
  ExpectAnyRefusal(refused, {{MORTISE_DATA_LOSS}, kUnimplemented}, step);
  store.ExpectTree({{"file", "old"}}, step);
  if (kUnimplemented.Matches(refused)) return false;

  Must(write_with(right), Cat("writing with the right ", algorithm));
  const Digests kept = store.Attributes("file").checksums.value_or(Digests());
  Expect(kept.contains(algorithm), Cat("the ", algorithm, " that was given"),
         "it reads back", "the file has none", Rule::kAttributesKept);
  ExpectDigests(store, content.digests, "after the right one was given");
  return true;
}

void GivenDigestsAreVerified(Store& store) {
  bool any = false;
  const KnownContent small = SmallContent();
  for (const auto& entry : small.digests) {
    if (!ExpectVerified(store, small, entry.first)) continue;
    ExpectVerified(store, EmptyContent(), entry.first);
    any = true;
  }
  Expect(any, "writing with each of the four algorithms",
         "the store checks at least one", "each is UNIMPLEMENTED");
  const FileAttributes unknown{.checksums = {{{"mortise-check", "00"}}}};
  ExpectAnyRefusal(store.TryWrite("file", "", {.attributes = unknown}).status(),
                   {kUnimplemented, kInvalid},
                   "writing with an unknown algorithm");
}

// What a service says of an upload in parts is often a digest of their digests.
void DigestOfManyParts(Store& store) {
  const KnownContent content = ContentOfManyParts();
  for (const auto& entry : content.digests) {
    if (ExpectVerified(store, content, entry.first)) return;
  }
  Skip("cannot check the checksum of a large file");
}

}  // namespace

void AddChecksumCases(StoreSuite& suite) {
  constexpr uint64_t kKeeps = MORTISE_FS_WRITE | MORTISE_FS_KEEPS_CHECKSUMS;
  suite.Add("checksums/large", Rule::kChecksums, kKeeps,
            "A checksum is verified over the whole of a file of 18 MB.",
            DigestOfManyParts);
  suite.Add("checksums/given", Rule::kChecksums, kKeeps,
            "A wrong checksum is DATA_LOSS and publishes nothing, and a right "
            "one reads back.",
            GivenDigestsAreVerified);
  suite.Add(
      "checksums/form", Rule::kChecksums, kNeedsSample | MORTISE_FS_ATTRIBUTES,
      "Each checksum has a known name and is lower-case hex, and a CRC-32 "
      "matches the content.",
      DigestsOfSample);
  suite.Add("checksums/current", Rule::kChecksums,
            MORTISE_FS_WRITE | MORTISE_FS_ATTRIBUTES,
            "A file's checksums are those of its content, after each change.",
            DigestsFollowContent);
}

}  // namespace mortise::conformance
