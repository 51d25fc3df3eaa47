#include "settings/tables/table.h"

const struct setting uplink_settings[] = {
    { OPTION("hub", LIST, uplink.urls, AGENT | ASKS_HUB | DOCTOR), "URL",
      .help = "The hub's address, or HOST:PORT; several are tried in turn",
      .variable = "JOBGAUGE_HUB" },
    { OPTION("token-file", TEXT, uplink.token_file, AGENT), "FILE", "/etc/jobgauge/agent.token",
      .help = "A copy of the hub's agent.token" },
    { OPTION("token-file", TEXT, uplink.token_file, ASKS_HUB | SHOWS_NODE), "FILE",
      .help = "Show the hub this file's bearer token" },
    { OPTION("hub-ca", TEXT, uplink.ca, AGENT | ASKS_HUB | SHOWS_NODE), "FILE",
      .help = "Trust these PEM certificates for an https hub, in place of the system's" },
    { OPTION("hub-name", TEXT, uplink.name, AGENT | ASKS_HUB | SHOWS_NODE), "NAME",
      .help = "The name that the hub's certificate must bear (the address's host)" },
    { OPTION("hub-gzip", FLAG, uplink.gzip, AGENT), .help = "Compress what is sent to the hub" },
    { OPTION("spool", TEXT, uplink.spool, AGENT | DOCTOR), "DIR",
      .help = "Keep unsent data here (/var/spool/jobgauge for root and its owner, else "
              "~/.local/share/jobgauge/spool)" },
    { OPTION("spool-size", SIZE, uplink.spool_size, AGENT), "SIZE", "64M",
      .help = "The most that the spool may hold", .minimum = "16K", .maximum = "64G" },

    { OPTION("agent-listen", TEXT, listen, SERVE), "HOST:PORT",
      .help = "The agent's address (127.0.0.1:10770); --listen is the hub's" },
    { OPTION("user", TEXT, user, SERVE), "NAME", .help = "Run the hub as this user" },
    { 0 },
};
