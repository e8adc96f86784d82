"""The data of a run: conversion from each container, cleaning of columns, and checks on text."""
