// What one instance tells another about an object that is to be copied.

#ifndef MORTISE_SDK_OBJECTS_FILES_TICKET_H_
#define MORTISE_SDK_OBJECTS_FILES_TICKET_H_

#include <optional>
#include <string>

#include "files/claims.h"

namespace mortise::objects {

// A ticket describes the object in full, so the target's instance need not look
// at it. It holds no credentials: the copy is made with those of the target.
struct Ticket {
  std::string service;  // As Bucket::ServiceName gives it.
  std::string bucket;
  std::string key;
  ObjectInfo object;

  std::string Encode() const;
  // Gives nothing unless Encode made the text and it is intact.
  static std::optional<Ticket> Decode(std::string_view text);
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_TICKET_H_
