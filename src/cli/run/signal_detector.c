#include "cli/run/signal_detector.h"

#include <math.h>
#include <unistd.h>

#include "cli/run/processes.h"

/* How long to wait for the signal, since a scheduler signals a job's processes one at a time. */
#define SPREAD_NANOSECONDS 50000000
#define ANSWER_SECONDS 5
#define STOP_CHECK_SECONDS 0.2

struct question {
    int number;    /* of a signal, or 0 */
    pid_t sender;  /* of that signal */
    pid_t stopped; /* the stopped command, or 0; the supervisor is woken when it continues */
};

static bool has_come(const struct question *question)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, question->number);
    siginfo_t signal;
    const struct timespec patience = { .tv_nsec = SPREAD_NANOSECONDS };
    while (TEMP_FAILURE_RETRY(sigtimedwait(&set, &signal, &patience)) > 0)
        if (signal.si_pid == question->sender)
            return true;
    return false;
}

static G_GNUC_NORETURN void serve(const struct helper *self)
{
    release_descriptors();
    close(STDERR_FILENO);
    for (struct question question = { 0 };;) {
        if (helper_receive(self, &question, sizeof question,
                           question.stopped ? STOP_CHECK_SECONDS : INFINITY)) {
            if (question.number)
                helper_send(self, &(bool){ has_come(&question) }, sizeof(bool));
        } else if (!question.stopped) {
            _exit(0);
        } else if (!process_is_stopped(question.stopped)) {
            kill(getppid(), SIGCONT);
        }
    }
}

void signal_detector_start(struct helper *signal_detector, char **argv)
{
    if (helper_fork(signal_detector, "gauge-witness", argv))
        serve(signal_detector);
}

bool signal_detector_shares(struct helper *signal_detector, const siginfo_t *signal)
{
    if (signal->si_code != SI_USER && signal->si_code != SI_KERNEL)
        return false;
    const struct question question = { .number = signal->si_signo, .sender = signal->si_pid };
    bool shared;
    if (helper_send(signal_detector, &question, sizeof question) &&
        helper_receive(signal_detector, &shared, sizeof shared, ANSWER_SECONDS))
        return shared;
    /* Stop using the detector, since a late answer would be taken for the next. Without it, assume
     * that only the terminal's signals went to the whole group. */
    close(signal_detector->channel);
    signal_detector->channel = -1;
    return signal->si_code == SI_KERNEL && signal->si_signo != SIGHUP &&
           signal->si_signo != SIGALRM;
}

void signal_detector_stop_along(struct helper *signal_detector, pid_t command, int number)
{
    helper_send(signal_detector, &(struct question){ .stopped = command }, sizeof(struct question));
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    helper_send(signal_detector, &(struct question){ 0 }, sizeof(struct question));
}
