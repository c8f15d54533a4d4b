"""What helps an internet-censorship classifier in countries it has never seen?"""
