// How a store wants the entity tag in a condition to be written.
//
// HTTP puts it in quotes. Stores built on Ceph, such as DigitalOcean Spaces,
// answer 412 to some requests unless it has none. So until a kind of request
// has had a condition accepted, a 412 is not believed: the object's version is
// looked at, and if it is the one that was named, the request goes again with
// no quotes.

#ifndef MORTISE_PLUGINS_S3_TAG_SPELLING_H_
#define MORTISE_PLUGINS_S3_TAG_SPELLING_H_

#include <map>
#include <string>

#include "client/lock.h"
#include "client/replies.h"

namespace mortise::s3 {

// Thread-safe.
class TagSpelling {
 public:
  // OK if the object has the version now.
  using CheckVersion = absl::FunctionRef<absl::Status(
      std::string_view key, std::string_view version)>;

  // Respells the request's quoted tag, if it has one. The path is still that
  // within the bucket. It fails if the tag has just been refused with good
  // reason, or in both spellings with none.
  absl::Status Apply(objects::Request& request, CheckVersion check_version);

  // Notes a reply. Gives whether the request should go again, through Apply.
  bool Learn(const objects::Request& request, const objects::Reply& reply);

 private:
  struct Spelling {
    bool bare = false;
    bool accepted = false;
    std::string refused;  // As it was sent, until Apply has looked into it.
  };

  ForkSafeMutex mutex_;                        // Guards `spellings_`.
  std::map<std::string, Spelling> spellings_;  // By method and header.
};

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_TAG_SPELLING_H_
