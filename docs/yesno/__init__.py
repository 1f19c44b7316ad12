"""A whole protocol to start yours from: is a model right on yes/no questions, and does it lean to yes?"""
