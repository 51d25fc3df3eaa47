/* Sends service notifications to systemd, as sd_notify(3) does. */
#pragma once

/* Tells systemd of a state, such as "READY=1". Without $NOTIFY_SOCKET it does nothing. */
void notify_systemd(const char *state);
