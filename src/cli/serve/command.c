/* Starts the hub, learns its address from its log, and then starts an agent that sends there. */
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/serve/arguments.h"
#include "cli/serve/member.h"
#include "net/tls.h"
#include "util/error.h"
#include "util/log.h"
#include "util/program.h"
#include "util/text.h"

#define ANNOUNCEMENT "jobgauge: hub listening on "
#define STOP_MILLISECONDS 20000

struct serve {
    struct options own, of_hub, of_agent;
    const struct passwd *user; /* NULL to stay who we are */
    char *data;

    struct member hub, agent;
    GString *hub_line;
    bool joined, stopping;
    int status;
};

static bool load(struct serve *self, char **argv, GError **error)
{
    g_autoptr(GHashTable) given = serve_arguments_parse(argv, error);
    if (!given)
        return false;
    self->hub.options = serve_arguments_for(given, COMMAND_HUB);
    self->agent.options = serve_arguments_for(given, COMMAND_AGENT);
    const struct settings_schema *schema = &options_schema;
    return settings_resolve(schema, COMMAND_SERVE, given, &self->own, error) &&
           settings_resolve(schema, COMMAND_HUB, self->hub.options, &self->of_hub, error) &&
           settings_resolve(schema, COMMAND_AGENT, self->agent.options, &self->of_agent, error);
}

static bool find_user(struct serve *self, GError **error)
{
    const char *name = self->own.user;
    guint64 uid;
    if (!name)
        return true;
    const struct passwd *user = getpwnam(name);
    if (!user && g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &uid, NULL))
        user = getpwuid((uid_t)uid);
    if (!user)
        return fail_as(error, ERROR_USAGE, "--user: there is no user \"%s\"", name);
    self->user = user->pw_uid == geteuid() ? NULL : user;
    return !self->user || geteuid() == 0 ||
           fail_as(error, ERROR_USAGE, "--user: only root can start the hub as %s", name);
}

/* With --user, a data folder that is new or empty is given to that user. */
static bool prepare_data(struct serve *self, GError **error)
{
    self->data = g_strdup(self->of_hub.hub.data) ?: program_folder("/var/lib/jobgauge", "jobgauge");
    member_set(&self->hub, "data", self->data);
    if (!self->user)
        return true;
    g_autofree char *path = g_strdup(self->data);
    while (strlen(path) > 1 && g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0755);
    g_mkdir_with_parents(path, 0700);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    return folder &&
           (g_dir_read_name(folder) || lchown(path, self->user->pw_uid, self->user->pw_gid) == 0 ||
            fail_with(error, "cannot give %s to %s: %s", path, self->user->pw_name,
                      g_strerror(errno)));
}

/* A hub that listens on every address is reached on loopback. */
static char *reachable_url(const char *announced)
{
    g_autofree char *url = g_strndup(announced, strcspn(announced, " \n"));
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *port = text_after(host, "0.0.0.0:") ?: text_after(host, "[::]:");
    return port ? g_strdup_printf("%.*s127.0.0.1:%s", (int)(host - url), url, port)
                : g_steal_pointer(&url);
}

/* The hub's user owns the folder, and could use a symlink to make root's agent send some other file
 * as its token. So the file is opened here with O_NOFOLLOW, and passed by descriptor. */
static char *token_path(const struct serve *self, GError **error)
{
    if (self->of_hub.storage.token_file)
        return g_strdup(self->of_hub.storage.token_file);
    g_autofree char *path = g_build_filename(self->data, "agent.token", NULL);
    if (!self->user)
        return g_steal_pointer(&path);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0)
        return g_strdup_printf("/proc/self/fd/%d", fd);
    return fail_null(error, "cannot read the token file %s: %s", path, g_strerror(errno));
}

/* A "listen" that the settings file sets for all commands is the hub's, and not the agent's. */
static const char *default_agent_address(const struct serve *self)
{
    if (g_str_has_suffix(self->of_hub.listen, ":0"))
        return "127.0.0.1:0";
    bool shared = strcmp(self->of_agent.listen, self->of_hub.listen) == 0;
    return shared ? "127.0.0.1:10770" : self->of_agent.listen;
}

static bool start_agent(struct serve *self, const char *announced, GError **error)
{
    const char *certificate = self->of_hub.tls_cert;
    g_autofree char *url = reachable_url(announced);
    g_autofree char *spool = g_build_filename(self->data, "spool", NULL);
    g_autofree char *token = token_path(self, error);
    g_autofree char *name = token && certificate ? tls_certificate_name(certificate, error) : NULL;
    if (!token || (certificate && !name))
        return false;
    member_set(&self->agent, "hub", url);
    member_set(&self->agent, "token-file", token);
    member_set(&self->agent, "spool", self->of_agent.uplink.spool ?: spool);
    if (certificate) {
        member_set(&self->agent, "hub-ca", certificate);
        member_set(&self->agent, "hub-name", name);
    }
    member_set(&self->agent, "listen", self->own.listen ?: default_agent_address(self));
    return member_start(&self->agent, NULL, STDERR_FILENO, error);
}

/* The agent goes first, so that the hub can take its last sample. */
static void stop(struct serve *self)
{
    self->stopping = true;
    member_signal(self->agent.pid ? &self->agent : &self->hub, SIGTERM);
}

static void on_hub_line(struct serve *self, const char *line)
{
    g_autoptr(GError) error = NULL;
    const char *announced = text_after(line, ANNOUNCEMENT);
    fputs(line, stderr);
    if (!announced || self->joined || self->stopping)
        return;
    self->joined = true;
    if (!start_agent(self, announced, &error)) {
        self->status = error_report(error);
        stop(self);
    }
}

/* False once the log has ended. */
static bool relay_log(struct serve *self, int fd)
{
    char bytes[4096];
    ssize_t count;
    while ((count = read(fd, bytes, sizeof bytes)) > 0)
        for (ssize_t i = 0; i < count; i++) {
            g_string_append_c(self->hub_line, bytes[i]);
            if (bytes[i] != '\n')
                continue;
            on_hub_line(self, self->hub_line->str);
            g_string_truncate(self->hub_line, 0);
        }
    return count < 0;
}

static void on_ended(struct serve *self, const struct member *member)
{
    int status = member->status;
    bool as_told =
        self->stopping && (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM));
    if (!as_told && WIFSIGNALED(status))
        log_info("the %s was ended by signal %d (%s), so serve ends too", member->name,
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    else if (!as_told)
        log_info("the %s has ended with status %d, so serve ends too", member->name,
                 WEXITSTATUS(status));
    if (!as_told && !self->status)
        self->status =
            WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    stop(self);
}

static void on_signal(struct serve *self, int signals, int log)
{
    struct signalfd_siginfo got;
    int number = read(signals, &got, sizeof got) > 0 ? (int)got.ssi_signo : 0;
    if ((number == SIGINT || number == SIGTERM) && !self->stopping)
        stop(self);
    if (number == SIGHUP && self->joined && !self->stopping) {
        member_signal(&self->hub, SIGHUP);
        member_signal(&self->agent, SIGHUP);
    }
    if (member_reap(&self->hub)) {
        self->joined = true;
        relay_log(self, log);
        on_ended(self, &self->hub);
    }
    if (member_reap(&self->agent))
        on_ended(self, &self->agent);
}

static void supervise(struct serve *self, int signals, int log)
{
    struct pollfd fds[] = { { .fd = signals, .events = POLLIN }, { .fd = log, .events = POLLIN } };
    while (self->hub.pid || self->agent.pid) {
        if (poll(fds, G_N_ELEMENTS(fds), self->stopping ? STOP_MILLISECONDS : -1) == 0)
            member_signal(self->agent.pid ? &self->agent : &self->hub, SIGKILL);
        if (fds[1].revents && !relay_log(self, log))
            fds[1].fd = -1;
        if (fds[0].revents)
            on_signal(self, signals, log);
    }
}

static int watch_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool run(struct serve *self, GError **error)
{
    int log[2], signals = watch_signals();
    if (signals < 0 || pipe2(log, O_CLOEXEC) != 0)
        return fail_with(error, "cannot start the hub: %s", g_strerror(errno));
    fcntl(log[0], F_SETFL, O_NONBLOCK);
    bool started = member_start(&self->hub, self->user, log[1], error);
    close(log[1]);
    supervise(self, signals, log[0]);
    close(log[0]);
    close(signals);
    return started;
}

int command_serve(char **argv)
{
    struct serve self = { .hub.name = "hub", .agent.name = "agent", .hub_line = g_string_new("") };
    g_autoptr(GError) error = NULL;
    bool ran = load(&self, argv, &error) && find_user(&self, &error) &&
               prepare_data(&self, &error) && run(&self, &error);
    options_clear(&self.own);
    options_clear(&self.of_hub);
    options_clear(&self.of_agent);
    g_clear_pointer(&self.hub.options, g_hash_table_unref);
    g_clear_pointer(&self.agent.options, g_hash_table_unref);
    g_string_free(self.hub_line, TRUE);
    g_free(self.data);
    return ran ? self.status : error_report(error);
}
