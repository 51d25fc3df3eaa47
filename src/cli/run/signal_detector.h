/* Detects whether a signal went to our whole process group. The command stays in that group, so
 * that pipelines and terminals work as without us. A signal for the group, or for all of a job's
 * processes, thus reaches it directly, and passing it on would make it two: many programs take a
 * second one as the order to stop without saving. Nothing in a signal says whom else it went to. So
 * an idle process sits in the group, and we ask whether it got the signal too. */
#pragma once

#include <signal.h>

#include "cli/run/helper.h"

void signal_detector_start(struct helper *signal_detector, char **argv);

/* Whether the same sender has signalled the detector process too. */
bool signal_detector_shares(struct helper *signal_detector, const siginfo_t *signal);

/* Stops this process with the signal, until it or the command is continued. */
void signal_detector_stop_along(struct helper *signal_detector, pid_t command, int number);
