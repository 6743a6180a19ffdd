#!/bin/bash
# A sweep as a job array, for those who write their own sbatch line. With the project's
# environment active, and an array that counts from 0:
#
#     sbatch --array=0-11 --gres=gpu:1 --time=60 launch/sweep.sbatch --experiment=paper
#
# To resume, submit the whole array again: its size decides what each element runs.
# `saim2 sweep --slurm` does the same, and submits only what is unfinished.
#SBATCH --job-name=saim2
#SBATCH --requeue
#SBATCH --open-mode=append
exec python -m launch.sweep "$@" --shard="${SLURM_ARRAY_TASK_ID:?}/${SLURM_ARRAY_TASK_COUNT:?}"
