#ifndef MORTISE_PLUGINS_SFTP_OPEN_FILE_H_
#define MORTISE_PLUGINS_SFTP_OPEN_FILE_H_

#include <deque>
#include <memory>
#include <string>

#include "session.h"

namespace mortise::sftp {

// A handle of the server's, for a file or a directory, with the connection that
// it belongs to. Thread-safe.
class OpenFile {
 public:
  using Work =
      absl::FunctionRef<absl::Status(Session&, std::string_view handle)>;

  // `request` is a kOpen or a kOpendir. One that may create a file is not
  // `repeatable`.
  static absl::StatusOr<std::unique_ptr<OpenFile>> Open(const Context& context,
                                                        Pool& pool,
                                                        const Request& request,
                                                        bool repeatable);
  // Closes the handle if it is open, and does not wait for the server.
  ~OpenFile();

  // Whether the handle belongs to the parent of this process.
  bool inherited() const { return pin_.inherited(); }

  // The only way to the handle. OpenSSH numbers its handles from 0 on each
  // connection, so on another one this handle would name some other file.
  absl::Status Use(const Context& context, Work work) const;

  absl::StatusOr<Attrs> Describe(const Context& context) const;
  absl::Status Change(const Context& context, const Attrs& attrs) const;

  // Closes the handle and waits, since a server may only then report that it
  // could not store a file. If `durable`, the server first writes it to disk.
  // No call follows this one, or overlaps it.
  absl::Status Close(const Context& context, bool durable);

 private:
  Pool::Pin pin_;
  std::optional<std::string> handle_;
};

// Sends bytes to an open file, with many writes on their way at once. It takes
// one call at a time, and none after a failure.
class Upload {
 public:
  Upload(const OpenFile& file, uint64_t offset)
      : file_(file), offset_(offset) {}

  // A failure may be reported only by a later call.
  absl::Status Write(const Context& context, std::string_view data);
  // Waits until the server has taken all that has been written.
  absl::Status Flush(const Context& context);

 private:
  absl::Status Send(const Context& context, std::string_view piece);
  absl::Status AwaitAllBut(const Context& context, Session& session,
                           size_t count);

  const OpenFile& file_;
  uint64_t offset_;
  std::string partial_piece_;
  std::deque<Session::Ticket> unanswered_;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_OPEN_FILE_H_
