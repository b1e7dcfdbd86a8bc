#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"
#include "base/network.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Decides which supervisor leads a job, and where the others find it.
class Rendezvous {
 public:
  struct Part {
    bool leads = false;
    Fd listener;                   // the leader's, if anybody may come
    std::vector<Endpoint> leader;  // for the others: where it may be
  };

  virtual ~Rendezvous() = default;

  // An Error means that it cannot be told yet, and a UsageError that it never will.
  virtual Part ask() = 0;
  // Where the leader may be, for one who will not lead. Throws an Error if nobody leads.
  virtual std::vector<Endpoint> find_leader() = 0;
  // A leader calls this every few seconds. It is false when another may have taken its place.
  virtual bool confirm_lead() { return true; }
};

// The one that the spec asks for. Without etcd member 0 leads, at `endpoint`; if that has no port,
// it takes the first free one of a few that follow from the run id.
std::unique_ptr<Rendezvous> make_rendezvous(const job::JobSpec& spec, const std::string& endpoint,
                                            int member);

// The leader holds a key in etcd. Member 0 takes it first; later, any member that sees the job's
// directory may.
std::unique_ptr<Rendezvous> etcd_rendezvous(const job::JobSpec& spec, int member);

// Whether anybody connects to the job's leader: other nodes or, in a manual job, `xrun worker` and
// `xrun cancel`.
bool is_met(const job::JobSpec& spec);

// A listening socket on the address that the job's other members can reach, or none (see errno).
Fd listen_for_members(const job::JobSpec& spec, int port);

}  // namespace xrun::node
