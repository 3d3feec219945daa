// One attempt at a request, as libcurl sees it and as its caller does.

#ifndef MORTISE_SDK_OBJECTS_HTTP_TRANSFER_H_
#define MORTISE_SDK_OBJECTS_HTTP_TRANSFER_H_

#include <curl/curl.h>

#include <condition_variable>
#include <mutex>

#include "http/message.h"

namespace mortise::objects {

struct TransportSettings {
  int64_t connections = 128;
  std::chrono::milliseconds connect_timeout{10'000};
  std::chrono::milliseconds stall_timeout{30'000};
  std::string ca_file;       // Empty for libcurl's own.
  std::string ca_directory;  // Empty for none.
  bool verify_tls = true;
};

// Shared by the event loop and the caller. The loop only moves bytes: what they
// mean is worked out on callers' threads.
class Transfer {
 public:
  explicit Transfer(Request request)
      : request_(std::move(request)),
        reception_(ReceptionOf(request_)),
        body_size_(request_.body.size()) {}

  // For the caller.

  const Request& request() const { return request_; }
  // Whether the reply has ended, or for a stream begun, by that time.
  bool WaitUntil(Context::Clock::time_point limit);
  // Once, after WaitUntil has said so.
  Reply TakeReply();
  // For a stream: moves what has come, waiting for some until `limit`. Gives 0
  // at the end, and nothing if time ran out.
  absl::StatusOr<std::optional<size_t>> Read(std::span<char> data,
                                             Context::Clock::time_point limit);
  // Whether Read has made room for a stream that the loop had paused.
  bool CanResume();
  // After this the loop touches neither the sink nor the body. Gives whether it
  // still has the transfer.
  bool Abandon();

  // For the loop, with a LibraryPass.

  // Gives a handle for the multi stack, which Finish frees.
  CURL* Begin(const TransportSettings& settings, CURLSH* share);
  CURL* handle() const { return easy_; }
  // Resumes it if it can be. Gives whether it should be ended: because it is
  // abandoned, or because nothing has moved for too long.
  bool Tend(Context::Clock::time_point now);
  // Before Finish: gives the cause, where the loop knows it better than
  // libcurl.
  void Fail(const absl::Status& cause);
  void Finish(CURLcode code);

 private:
  void SetCallbacks();
  void SetMessage();
  bool OnConnected();
  bool OnHeader(std::string_view line);
  bool OnEndOfHeaders();
  size_t OnData(std::string_view data);
  bool Deliver(std::string_view data);
  size_t OnSend(std::span<char> room);
  void ConfirmPart(CURLcode code);
  absl::Status Explain(CURLcode code) const;
  bool streaming() const { return reception_.streams && reply_.succeeded(); }

  Request request_;
  const internal::Reception& reception_;
  // Abandon takes the body away, and what is left must not go out as a whole.
  const uint64_t body_size_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Reply reply_;
  internal::Receipt receipt_;
  size_t body_taken_ = 0;  // By Read.
  bool done_ = false;
  bool abandoned_ = false;
  bool paused_ = false;

  // The loop's own.
  CURL* easy_ = nullptr;
  curl_slist* header_list_ = nullptr;
  char curl_message_[CURL_ERROR_SIZE] = {};
  std::chrono::milliseconds patience_{};
  std::optional<Context::Clock::time_point> last_moved_;  // Once connected.
  bool has_enough_ = false;
  uint64_t header_bytes_ = 0;
  uint64_t sent_ = 0;
  std::optional<ContentRange> part_;  // What the reply for a sink says it is.
  uint64_t body_bytes_ = 0;           // How much of that has come.
  uint64_t to_skip_ = 0;
  size_t piece_ = 0;
  uint64_t in_piece_ = 0;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_TRANSFER_H_
