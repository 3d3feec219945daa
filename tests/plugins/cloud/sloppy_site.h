// A web site of one file, which is as careless as real servers are.

#ifndef MORTISE_TESTS_CLOUD_SLOPPY_SITE_H_
#define MORTISE_TESTS_CLOUD_SLOPPY_SITE_H_

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "fault_server.h"

namespace mortise {

// What a server does with a Range header.
enum class Ranges {
  kHonoured,
  kIgnored,
  kShortened,
  kWidened,
  kToTheEnd,
  kWithStatus200,
  kShortenedWithStatus200,
  kUnlabelled200,  // The range alone, with no Content-Range.
  kUnlabelled206,
  kWholeUnderLabel200,  // The whole file, with the range's Content-Range.
  kWholeUnderLabel206,
  kLengthOfWhole,  // The range, with the Content-Length of the whole file.
  kUnknownTotal,
  kUnknownTotalWithStatus200,
  kMisspelt,
  kEndOneTooHigh,
  kAlwaysFromTheStart,
  kRefused416,
  kRefused400,
  kRefused500,
  kCount
};

// How the end of a body is marked.
enum class Framing {
  kLength,
  kChunked,
  kChunkedWithWrongLength,
  kLengthTwice,
  kClosing,
  kHttp10,
  kCount
};

enum class Validators {
  kStrongTag,
  kWeakTag,     // It and an old date stay the same when the file changes.
  kTwoMirrors,  // A strong tag for each, by turns.
  kVaryingTag,  // A new one in each reply.
  kOldDate,
  kRecentDate,  // Which stays the same when the file changes.
  kNone,
  kCount
};

// What the first URL redirects to.
enum class Link {
  kNone,
  kPlain,
  kSignedForRange,
  kLapsing,
  kLapsingIntoAPage,
  kSingleUse,
  kNeedsCookie,
  kCount
};

struct Habits {
  Ranges ranges = Ranges::kHonoured;
  Framing framing = Framing::kLength;
  Validators validators = Validators::kStrongTag;
  Link link = Link::kNone;
  int redirects = 1;  // If there is a link.
  // Decides the redirects' codes, how their Locations are spelt, and which
  // oddities the headers have. 0 gives the plainest.
  uint32_t quirks = 0;

  static Habits Draw(uint32_t seed);
  std::string ToString() const;
};

// Rewrites a reply that has a whole file as such a server would answer `range`,
// which is a Range header or empty. The result has its Content-Length.
Message AnswerRange(Message whole, std::string_view range, Ranges habit);

// Thread-safe.
class SloppySite {
 public:
  SloppySite(const Habits& habits, std::string content);

  std::string url() const { return front_.url() + "/files/start"; }

  // These count the replies from the time of the call, starting at 0.

  // Closes the connection after so many bytes of that reply, head included.
  void Cut(int reply, size_t bytes);
  // Serves other content from that reply on.
  void Replace(int reply, std::string content);

  int replies() const;

 private:
  void Serve(Exchange& exchange);
  std::optional<Message> Admit(const Message& request);
  Message Redirect(const Message& request, int step);
  Message File(const Message& request);
  std::string Encode(Message reply) const;

  const Habits habits_;

  mutable std::mutex mutex_;  // Guards the members below, but for the servers.
  std::string content_;
  int generation_ = 0;
  int replies_ = 0;
  int files_served_ = 0;
  std::optional<std::pair<int, size_t>> cut_;
  std::optional<std::pair<int, std::string>> replacement_;
  struct Ticket {
    std::string range;
    int uses = 0;
  };
  std::map<std::string, Ticket> tickets_;

  FaultServer front_;
  FaultServer mirror_;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_CLOUD_SLOPPY_SITE_H_
