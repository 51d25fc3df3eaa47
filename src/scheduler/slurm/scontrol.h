/* Parses the answer that slurm_ask writes and a capture keeps. It has the form of
 * "scontrol -d show job", without any lines that users could have forged:
 *
 *   JobId=7 UserId=(2001) Partition=gpu Name=two%20words NodeName=gpu-2
 *        Nodes=gpu-[1-2] CPU_IDs=0-3 Mem=64 GRES=gpu:a100:2(IDX:0-1)
 *
 * Texts are percent-encoded. NodeName is this node's, where it is not that of the host. Captures
 * of the first release have more lines, and JobName in place of Name. */
#pragma once

/* Seconds in "[DAYS-]HH:MM:SS" or "MM:SS"; INFINITY for UNLIMITED, and otherwise unknown. */
double slurm_duration(const char *text);

/* A time limit in seconds as the user meant it. Slurm's backfill scheduler writes one year into a
 * job that has none, so that becomes INFINITY. */
double slurm_time_limit(double seconds);
